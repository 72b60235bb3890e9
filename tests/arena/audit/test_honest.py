"""Whatever an honest deployment goes through, it has no finding."""

import json
import subprocess
import sys

import pytest

from arena import passes
from arena.audit import audit
from arena.evidence import OwnViews, audit_own_boards
from evals.models import Skill
from receipts import keys
from receipts.formats import Payer
from receipts.log import store
from sable.accounts.models import Account
from tests.arena.audit.staging import JUDGED, ONE_WRONG, OPEN, PINNED, RUBRIC_TASK, enter
from tests.engine import Raw, add_up, completion
from tests.factories import AccountFactory, ModelFactory, finish, publish_suite, run_pass, sums
from tests.needs import ROOT

pytestmark = pytest.mark.usefixtures("model", "house")


def clean():
    report = audit_own_boards()
    assert report.findings == []
    return report


def test_a_new_deployment_and_suites_with_no_rows_are_clean():
    assert clean().counts["log_entries"] == 1
    publish_suite()
    publish_suite(slug="unlisted.v1", challenge=OPEN)
    publish_suite(slug="listed", challenge=OPEN, roster=["adder"])
    assert clean().counts["boards"] == 4


def test_ties_failures_edits_and_rotations_are_clean(engine, settings):
    settings.SABLE_MARGIN_BPS = 250
    ModelFactory(id="twin")
    ModelFactory(id="weak")
    engine.reply = lambda seen: "1" if seen.model == "weak" else add_up(seen)
    publish_suite(roster=["adder", "twin", "weak"], tasks=ONE_WRONG, system="Sois brève.", temperature="0.5")
    run_pass()
    keys.rotate_key()
    engine.reply = lambda seen: Raw(status=400) if "2 * 3" in seen.prompt else add_up(seen)
    assert run_pass(models=["twin"])[0].status == "failed"
    clean()
    publish_suite(tasks=sums(4))
    run_pass(models=["weak"])
    assert clean().counts["runs"] == 5


def test_cached_tokens_and_a_charge_that_stops_at_its_hold_are_clean(engine):
    usage = {"prompt_tokens": 40, "completion_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 8}}
    engine.reply = completion("1", usage=usage)
    publish_suite(roster=["adder"])
    [run] = run_pass()
    assert run.cost_micro_usd == run.terms["ceiling_micro_usd"]
    clean()


def test_an_omitted_temperature_is_clean_and_is_pointed_out():
    ModelFactory(id="reasoner", omit=["temperature"])
    publish_suite(roster=["reasoner"])
    run_pass()
    assert "No temperature was sent to 'reasoner'" in clean().unshown[0]


def test_a_judge_that_needs_a_second_try_or_never_decides_is_clean(engine):
    ModelFactory(id="referee", is_judge=True, prompt_price=3_000_000)
    publish_suite(roster=["adder"], tasks=[RUBRIC_TASK])
    replies = ["Hello", "unsure"]
    engine.reply = lambda seen: replies.pop(0) if replies else add_up(seen)
    [second_try] = run_pass()
    engine.reply = "unsure"
    [undecided] = run_pass()
    assert (second_try.passed, undecided.error_class) == (1, "judge_error")
    assert clean().counts["receipts"] == 6


def test_challenges_under_every_payer_and_after_withdrawals_are_clean(account, settings):
    settings.SABLE_MARGIN_BPS = 250
    ModelFactory(id="referee", is_judge=True)
    suite = publish_suite(challenge=OPEN, tasks=JUDGED, system="Be brief.", roster=["adder"])
    run_pass()
    finish(enter(suite, account, skill="Zähle genau."))
    finish(enter(suite, account, "referee", Payer.RUNNER_KEY))
    finish(enter(suite, AccountFactory(), skill="Be brief."))
    clean()
    suite = publish_suite(challenge=PINNED | {"payer": "sponsored"}, tasks=JUDGED)
    finish(enter(suite, account, payer=Payer.SPONSOR, skill="Count."))
    enter(suite, AccountFactory(), payer=Payer.SPONSOR, skill="Still queued.")
    Skill.objects.update(text="", withdrawn=True)
    Account.objects.update(name_withdrawn=True)
    clean()
    publish_suite()  # no longer a challenge
    assert clean().counts["open_runs"] == 1


@pytest.mark.parametrize("every", [1, 2, 5])
def test_a_deployment_that_moves_between_any_two_reads_is_clean(account, every):
    publish_suite(roster=["adder"], challenge=OPEN | {"runs_per_day": 1000})
    waiting = list(passes.start()[1])
    steps = [
        lambda: waiting.extend(passes.start()[1]),
        keys.rotate_key,
        lambda: waiting.append(
            enter(publish_suite(tasks=sums(store.size() % 3 + 1), challenge=OPEN), AccountFactory())
        ),
        lambda: publish_suite(slug=f"new-{store.size()}", challenge=OPEN),
        lambda: [finish(waiting.pop()) for _ in list(waiting)],
    ]

    class Busy(OwnViews):
        reads = 0

        def fetch(self, path, limit_bytes):
            Busy.reads += 1
            if Busy.reads % every == 0 and Busy.reads < 12 * every:
                steps[(Busy.reads // every + every) % len(steps)]()
            return super().fetch(path, limit_bytes)

    while Busy.reads < 12 * every:
        assert audit(Busy()).findings == []


def test_lists_of_several_pages_are_read_to_their_end(monkeypatch, command, live_server):
    from sable.api.paging import page

    for module in ("arena.api.runs", "receipts.api.public"):
        monkeypatch.setattr(f"{module}.page", lambda *args, **options: page(*args, **options | {"size": 2}))
    publish_suite(roster=["adder"], tasks=sums(5))
    for _ in range(3):
        run_pass()
    assert command(live_server.url)["counts"] == clean().counts
    assert clean().counts["receipts"] == 15


def test_the_state_follows_a_growing_log(command, live_server, tmp_path):
    state = tmp_path / "state.json"
    publish_suite(roster=["adder"])
    for _ in range(2):
        run_pass()
        assert command(live_server.url, "--state", state)["exit"] == 0
        assert json.loads(state.read_text())["checkpoint"] == store.checkpoint()
    assert list(tmp_path.iterdir()) == [state]


def test_auditing_in_process_is_not_rate_limited(settings):
    settings.SABLE_PUBLIC_RATE, settings.SABLE_PUBLIC_URL = (1, 60), "https://sable.example.org"
    settings.ALLOWED_HOSTS = ["sable.example.org"]
    clean()


def test_the_command_needs_no_home_settings_or_django(live_server, tmp_path):
    publish_suite(roster=["adder"])
    run_pass()
    env = {"SABLE_HOME": str(tmp_path / "absent"), "SABLE_LEASE_S": "nonsense", "PYTHONPATH": str(ROOT)}
    arguments = [sys.executable, "-X", "importtime", "-m", "sable", "audit", live_server.url]
    done = subprocess.run(arguments, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "django" not in done.stderr
    assert "OK: no findings" in done.stdout.partition("What this audit cannot show")[0]
