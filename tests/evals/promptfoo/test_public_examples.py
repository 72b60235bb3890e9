import json

from evals.suitefiles import Kind, read_suite_file
from tests.evals.promptfoo.configs import messages
from tests.needs import public_data


def test_promptfoos_examples_send_what_promptfoo_sent():
    def in_order(conversations):
        return sorted(json.dumps(turns, sort_keys=True) for turns in conversations)

    folder = public_data("data/promptfoo")
    recorded = [json.loads(line) for line in (folder / "sent.jsonl").read_text().splitlines()]
    assert len(recorded) == 16
    for record in recorded:
        draft = read_suite_file(folder / record["config"], Kind.UNCHECKED)
        assert in_order(messages(draft)) == in_order(record["messages"]), record["config"]
