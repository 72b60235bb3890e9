"""Points that an operator alters, with the real keys in hand, and the auditor's own arithmetic."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.audit import audit
from arena.audit.formats import v3
from arena.audit.formats.points import Marking, as_written
from arena.audit.shapes import fits
from arena.evidence import audit_own_boards
from arena.models import Run, TaskList
from arena.seals.reveals import reveal
from evals.scoring.assertions import Assertion
from evals.scoring.points import verdict_of
from receipts.models import Chain
from tests.arena.audit.staging import Edited, found, put, rewrite_contract, rewrite_entry, rewrite_receipts
from tests.arena.seals.scenes import in_days
from tests.arena.weighted import weighted_runs
from tests.guards import guards_lifted

BOARD = "/v1/arena/leaderboard"


@pytest.fixture
def steady(engine, house):
    return weighted_runs(engine)[0]


def sign_verdict(run, index, **changes):
    def edit(payloads):
        [task] = [
            p["task"] for p in payloads if p["task"]["index"] == index and p["task"]["passed"] is not None
        ]
        task.update(changes)

    rewrite_receipts(run, edit)


def inflate(run, by_ppb):
    """In the log, and so on the board."""
    points_ppb = run.chain.points_ppb + by_ppb
    Chain.objects.filter(pk=run.chain_id).update(points_ppb=points_ppb)
    rewrite_entry("run.closed", run, points_ppb=points_ppb)


weights = st.sampled_from([0, 1, 2, -1, -3, 0.1, 0.7, 0.2, -0.3, 0.0001, 1_000_000, 1 / 3])


@given(st.lists(st.tuples(weights, st.booleans()), max_size=8), st.sampled_from([None, 0.8, 0.5, 1, 0.0001]))
def test_the_auditor_and_the_scorer_agree(others, threshold):
    marked = [(0.1, True), *others]
    unmet = [index for index, (_, holds) in enumerate(marked) if not holds]
    verdict = verdict_of([Assertion("rubric", "", weight) for weight, _ in marked], unmet, threshold)
    marking = Marking(tuple(as_written(weight) for weight, _ in marked), threshold and as_written(threshold))
    assert marking.verdict(verdict.failed) == (verdict.passed, verdict.points_ppb)


@pytest.mark.parametrize(
    "added",
    [
        *(f',"weight":{each}}}]' for each in ("1", "2.0", "-0.0", "true", '"2"', "1e-05", "NaN", "0", "-1")),
        *(f'}}],"threshold":{each}' for each in ("0", "1.0", "1.5", "true", "null")),
        '}],"context":"a"',
        '}],"context":["a"],"threshold":1',
        '},{"type":"grounded","value":""}]',
    ],
)
def test_a_task_has_one_spelling_and_points_to_earn(added):
    start = '[{"prompt":"a","assertions":[{"type":"equals","value":"a"'
    assert fits(json.loads(start + ',"weight":0.5}],"threshold":1,"context":["a"]}]'), v3.VERSION.tasks)
    assert not fits(json.loads(start + added + "}]"), v3.VERSION.tasks)


def test_a_runs_bundle_audits_clean(steady, public, command, tmp_path):
    (bundle := tmp_path / "run.jsonl").write_bytes(
        public.get(f"/v1/arena/runs/{steady.id}/bundle").getvalue()
    )
    assert command(bundle)["exit"] == 0


@pytest.mark.parametrize(
    ("index", "changes"),
    [
        (0, {"points_ppb": 980_000_001}),
        (0, {"points_ppb": None}),
        (0, {"passed": True}),
        (1, {"passed": False}),
        (1, {"failed_assertions": [0]}),
        (1, {"passed": None, "failed_assertions": None}),
    ],
)
def test_a_verdict_that_its_weights_do_not_give_is_a_finding(steady, index, changes):
    sign_verdict(steady, index, **changes)
    assert found(audit_own_boards()) == {("bad_verdict", steady.id)}


def test_points_altered_alike_in_a_receipt_the_log_and_the_board_are_a_finding(steady):
    sign_verdict(steady, 0, points_ppb=10**9)
    inflate(steady, 20_000_000)
    assert found(audit_own_boards()) == {("bad_verdict", steady.id)}


@pytest.mark.parametrize("by_ppb", [1, 10**8])
def test_points_altered_in_the_log_and_on_the_board_are_a_finding(steady, by_ppb):
    inflate(steady, by_ppb)
    assert found(audit_own_boards()) == {("wrong_score", steady.id)}


@pytest.mark.parametrize("points_ppb", [None, 4 * 10**9 + 1])
def test_a_closing_entry_needs_points_that_its_run_could_have(steady, points_ppb):
    rewrite_entry("run.closed", steady, points_ppb=points_ppb)
    assert ("bad_entry", steady.id) in found(audit_own_boards())


@pytest.mark.parametrize(
    ("path", "value"),
    [("mean_points_bps", 7784), ("metric", "pass"), ("ci95_bps.0", 0), ("tags.0.mean_points_bps", 7334)],
)
def test_a_figure_altered_in_a_run_or_a_row_is_a_finding(steady, path, value):
    for address, start in ((BOARD, "suites.0.standings.0."), (f"/v1/arena/runs/{steady.id}", "")):
        report = audit(Edited({address: lambda document, start=start: put(document, start + path, value)}))
        assert {run_id for _, run_id in found(report)} == {steady.id}


def test_a_board_that_is_ordered_or_headed_by_passes_is_a_finding(steady):
    for edit in (lambda each: each["standings"].reverse(), lambda each: each.update(metric="pass")):
        report = audit(Edited({BOARD: lambda document, edit=edit: edit(document["suites"][0])}))
        assert found(report) == {("board_mismatch", None)}


def test_an_altered_weight_or_metric_is_a_finding(steady):
    rewrite_contract(steady, {"settings.metric": "pass"})
    assert ("contract_breach", steady.id) in found(audit_own_boards())
    with guards_lifted():
        text = TaskList.objects.get().canonical_tasks
        TaskList.objects.update(canonical_tasks=text.replace('"weight":0.7', '"weight":0.9'))
    assert ("tasks_changed", None) in found(audit_own_boards())


def test_a_verdict_with_no_judge_can_earn_no_points(engine, house):
    _, spiky = weighted_runs(engine)
    sign_verdict(spiky, 0, failed_assertions=list(range(49)), points_ppb=20_000_000)
    assert "without the judge" in audit_own_boards().findings[0].message


@pytest.mark.parametrize("metric", ["mean", "pass"])
@pytest.mark.parametrize("shown", [{"mean_points_bps": 7784}, {"receipt_count": 9}])
def test_what_a_seal_withheld_is_recounted_after_the_reveal(engine, house, metric, shown):
    steady, _ = weighted_runs(engine, metric=metric, sealed_until=in_days(9))
    edits = {f"/v1/arena/runs/{steady.id}": lambda document: document.update(shown)}
    assert (audit_own_boards().ok, audit(Edited(edits)).ok) == (True, False)
    reveal("sums")
    assert (audit_own_boards().ok, audit(Edited(edits)).ok) == (True, False)


@pytest.mark.services
def test_verify_recounts_the_mean_and_fails_on_altered_points(engine, house, verify):
    steady, spiky = weighted_runs(engine)
    assert "a mean of 55.00% of the points, and pass 2 of 4" in verify(f"/arena/runs/{spiky.id}")[0]
    assert verify(path := f"/arena/runs/{steady.id}")[1] == ["passed"] * 6
    inflate(steady, 20_000_000)
    assert "mean of 77.83%, but this page says 78.33%" in verify(path)[0]
    sign_verdict(Run.objects.get(pk=steady.id), 0, points_ppb=10**9)
    assert "The points of task 1 are not what its weights give" in verify(path)[0]


@pytest.mark.services
def test_verify_finds_a_sealed_mean_in_the_log(engine, house, verify):
    steady, _ = weighted_runs(engine, sealed_until=in_days(9))
    assert verify(path := f"/arena/runs/{steady.id}")[1] == ["passed"] * 3
    signed_ppb = steady.chain.points_ppb
    Chain.objects.filter(pk=steady.chain_id).update(points_ppb=4 * 10**9)
    assert "The log has 1 of 4 with a mean of 77.83%, unlike this page" in verify(path)[0]
    Chain.objects.filter(pk=steady.chain_id).update(points_ppb=signed_ppb)
    reveal("sums")
    assert verify(path)[1] == ["passed"] * 6
