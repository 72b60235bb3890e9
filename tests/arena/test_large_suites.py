"""What showing a large suite costs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena import passes
from arena.evidence import audit_own_boards
from arena.models import Policy, Run, Suite, TaskList
from arena.pages.tasks import TASKS_A_PAGE
from arena.reruns import local
from arena.stored_tasks import StoredTasks
from evals.content import Task
from evals.runner.driver import drive
from evals.runs import lifecycle as eval_runs
from evals.scoring.assertions import Assertion
from evals.task_documents import canonical_tasks
from sable.web import large_reads
from tests.admin.browsing import Visitor
from tests.arena.challenge_helpers import API, PAGE, quoted, start
from tests.factories import AccountFactory, finish, publish_suite, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

COUNT = 120
MARK = "Think it over. "


def publish(padding=1):
    tasks = [task | {"prompt": MARK * padding + task["prompt"]} for task in sums(COUNT)]
    return publish_suite(roster=["adder"], tasks=tasks, challenge={"mode": "open"})


@pytest.fixture
def operator(db):
    return Visitor(AccountFactory(is_staff=True, is_superuser=True))


@pytest.fixture
def tasks_parsed(monkeypatch, operator):
    """How many tasks pass through the JSON parser while a path is shown."""
    decode, counts = json.JSONDecoder.raw_decode, []  # which `json.loads` calls too

    def counting(decoder, text, idx=0):
        value, end = decode(decoder, text, idx)
        counts.append(text.count(f'"prompt":"{MARK}', idx, end))
        return value, end

    def count(path):
        counts.clear()
        with monkeypatch.context() as patch:
            patch.setattr(json.JSONDecoder, "raw_decode", counting)
            assert operator.get(path).status_code == 200, path
        return sum(counts)

    return count


def test_lists_boards_and_polls_parse_no_task_and_a_page_of_tasks_only_its_own(tasks_parsed, operator, api):
    suite = publish(padding=700)
    closed, open_id = finish(passes.start()[1][0]), start(api).json()["run_id"]
    rerun = local.start(operator.account, local.published_from(closed), "adder", 10**9)
    comparison = f"/portal/reruns/{closed.id}/{rerun.id}"
    with_no_task = [
        *("/", "/arena/runs", f"/arena/runs/{open_id}", "/arena/challenges", PAGE, f"{PAGE}/run", comparison),
        *("/v1/arena/leaderboard", "/v1/arena/challenges", API, "/v1/arena/runs"),
        *(f"/v1/arena/runs/{run_id}{part}" for run_id in (open_id, closed.id) for part in ("", "/receipts")),
        *(f"/admin/arena/{rows}/" for rows in ("suite", "policy", "run", "pass")),
        *(
            "/admin/",
            f"/admin/arena/run/{closed.id}/change/",
            f"/admin/arena/policy/{suite.policy_id}/change/",
        ),
    ]
    assert {path: count for path in with_no_task if (count := tasks_parsed(path))} == {}
    for path in ("/arena/suites/sums", f"/arena/runs/{closed.id}"):
        assert [tasks_parsed(f"{path}?page={page}") for page in (2, 5)] == [
            TASKS_A_PAGE,
            COUNT % TASKS_A_PAGE,
        ]
    assert tasks_parsed(f"/admin/arena/suite/{suite.pk}/change/") == TASKS_A_PAGE
    drive(eval_runs.assignment_for(rerun))
    assert tasks_parsed(comparison) == 50


def test_saving_the_form_of_a_suite_that_it_only_sampled_keeps_every_task(operator):
    suite = publish(padding=700)
    path = f"/admin/arena/suite/{suite.pk}/change/"
    assert f"({COUNT} tasks)" in operator.get(path).text
    operator.submit(path, name="Renamed")
    assert list(Suite.objects.values_list("name", "policy")) == [("Renamed", suite.policy_id)]


_TEXTS = st.lists(st.sampled_from(['{"prompt":"', '{"request":"', "{", '"', "\\", "},", "]", "é"])).map(
    "".join
)


@given(texts=st.lists(_TEXTS, min_size=1, max_size=4))
def test_a_task_is_cut_out_whole_whatever_its_texts_hold(texts):
    tasks = [
        Task.asking(
            asked, (Assertion("contains", text), Assertion("contains-any", (text, "prompt"))), text or None
        )
        for text in texts
        for asked in ({"prompt": text}, {"prompt": text, "response_format": {"prompt": text}})
    ]
    stored = StoredTasks(Policy(tasks=TaskList(sha256="", canonical_tasks=canonical_tasks(tasks))))
    assert [stored[index] for index in range(len(tasks))] == tasks


@pytest.mark.parametrize(("padding", "expected"), [(1, 0), (700, 1)])
def test_only_a_large_suite_is_read_in_a_heavy_turn(padding, expected, heavy_turns, api, portal):
    publish(padding)
    body = quoted(api)
    for request in (
        lambda: portal.get("/arena/suites/sums"),
        lambda: api.get("/v1/arena/suites/sums"),
        lambda: portal.post(f"{PAGE}/run", {"model": "adder", "payer": "credits"}),
        lambda: api.post(f"{API}/quote", {"model": "adder", "payer": "credits"}),
        lambda: api.post(f"{API}/runs", body),
    ):
        heavy_turns.clear()
        assert (request().status_code < 300, len(heavy_turns)) == (True, expected)


def test_long_runs_and_boards_take_heavy_turns_but_not_in_the_sites_own_audit(
    monkeypatch, heavy_turns, api, public
):
    publish_suite(challenge={"mode": "open"})
    run = finish(Run.objects.get(pk=start(api).json()["run_id"]))
    monkeypatch.setattr(large_reads, "HEAVY_BYTES", large_reads.ROW_BYTES)
    paths = (
        PAGE,
        API,
        "/arena/challenges",
        "/v1/arena/challenges",
        f"/arena/runs/{run.id}",
        f"/v1/arena/runs/{run.id}",
    )
    assert {public.get(path).status_code for path in paths} == {200}
    audit_own_boards()
    assert len(heavy_turns) == len(paths)
