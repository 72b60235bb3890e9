"""Variants in files and in the API, and the pairing of cases."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.content import Task
from evals.models import Revision
from evals.results.pairing import fingerprint, match_fingerprints
from evals.scoring.assertions import Assertion
from evals.suitefiles import Kind, read_suite_file, suite_document, suite_from_document
from sable.errors import InvalidInput
from tests.evals.commands import write_rows
from tests.evals.runs import create, suite_body, wrong_on
from tests.factories import AccountFactory, ApiClient, sums

VARIANTS = [{"name": "terse", "system": "Be brief."}, {"name": "warm", "parameters": {"temperature": 1}}]


def test_a_variant_changes_only_what_it_names():
    variants = [*VARIANTS, {"name": "bare", "system": None, "samples": 2}]
    document = {"cases": sums(1), "system": "Hi", "temperature": 0.5, "max_tokens": 9, "variants": variants}
    draft = suite_from_document(document, Kind.EVAL)
    settings = [each.settings for each in draft.each_variant().values()]
    assert [(each.system, each.temperature, each.samples, each.max_tokens) for each in settings] == [
        ("Be brief.", "0.5", 1, 9),
        ("Hi", "1", 1, 9),
        (None, "0.5", 2, 9),
    ]
    assert suite_from_document(suite_document(draft), Kind.EVAL) == draft


@pytest.mark.parametrize(
    ("variants", "kind", "fault"),
    [
        ([{"name": "a"}, {"name": "a"}], Kind.EVAL, r"variants\[1\].name"),
        ([{"system": "Hi"}], Kind.EVAL, r"variants\[0\].name: is required"),
        ([{"name": "a", "input": "Hi"}], Kind.EVAL, "use data with a template"),
        ([{"name": "a", "tool_choice": "required"}], Kind.EVAL, "case 1: tool_choice wants a call"),
        ([{"name": str(n)} for n in range(51)], Kind.EVAL, "the limit is 50"),
        (VARIANTS, Kind.ARENA, "private evals only"),
    ],
)
def test_a_faulty_variant_is_refused_by_its_place(variants, kind, fault):
    with pytest.raises(InvalidInput, match=fault):
        suite_from_document({"cases": sums(1), "variants": variants}, kind)


def test_a_variant_rewords_a_template_and_its_faults_name_the_row(tmp_path):
    chat = {"name": "chat", "messages": [{"role": "user", "content": "Say {{ sum }}"}]}
    draft = read_suite_file(
        tmp_path / write_rows(tmp_path, [4], variants=[{"name": "as is"}, chat]), Kind.EVAL
    )
    assert [each.tasks[0].prompt for each in draft.each_variant().values()] == ["What is 4 + 1?", "Say 5"]
    file = write_rows(tmp_path, [4], variants=[{"name": "a", "input": "{{ total }}"}])
    with pytest.raises(InvalidInput, match=r"row 2, variants\[0\].input: .*total"):
        read_suite_file(tmp_path / file, Kind.EVAL)


def test_the_api_runs_a_variant_against_its_own_last_run(api, model, engine):
    path = create(api, variants=VARIANTS)
    terse = api.post(f"{path}/run", {"label": "main"}).json()
    engine.reply = wrong_on(0)
    warm, again = (api.post(f"{path}/run", {"variant": name}).json() for name in ("warm", "terse"))
    assert (terse["variant"], terse["label"], warm["baseline_run_id"]) == ("terse", "main", None)
    assert (again["baseline_run_id"], again["broken"]) == (terse["run_id"], [0])
    refusal = api.post(f"{path}/run", {"variant": "other"})
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (400, "variant_not_found")


def test_a_suite_that_is_read_and_sent_back_keeps_its_revision_variants_and_origins(api, model):
    cases = [case | {"origin": f"row{index}"} for index, case in enumerate(sums(2))]
    path = create(api, variants=VARIANTS, cases=cases)
    shown = api.get(path).json()
    assert api.put(path, shown).json()["revision"] == 1
    assert [task.origin for task in Revision.objects.get(variant="warm").tasks] == ["row0", "row1"]
    assert api.put(path, shown | {"variants": VARIANTS[:1]}).json()["revision"] == 2
    assert sorted(Revision.objects.values_list("number", "variant")) == [(2, ""), (2, "terse")]


def test_a_label_finds_only_the_callers_latest_completed_run(api, model):
    path, body = create(api), {"label": "main"}
    _, latest = (api.post(f"{path}/run", body).json()["run_id"] for _ in range(2))
    assert api.post(f"{path}/run", body | {"max_cost_micro_usd": 3 * 4096}).json()["status"] == "failed"
    query = f"/v1/evals/runs?label=main&name={suite_body()['name']}"
    assert [run["run_id"] for run in api.get(query).json()["data"]] == [latest]
    assert ApiClient(AccountFactory()).get(query).json() == {"data": []}


def case(prompt, expected="x", **labels):
    return fingerprint(Task(prompt, (Assertion("equals", expected),), **labels))


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        (case("a", id="1"), case("b", "y", id="1"), True),
        (case("a", id="1"), case("a", id="2"), False),
        (case("a"), case("a", id="1"), True),
        (case("a", origin="row"), case("b", "y", origin="row"), True),
        (case("a", origin="line1 part"), case("b", origin="line2 part"), True),
        (case("a"), case("b"), False),
        (case("a"), case("a", "y"), False),
    ],
)
def test_cases_pair_by_id_row_or_content(before, after, pairs):
    assert (match_fingerprints([before], [after]) == [(0, 0)]) is pairs


def test_a_gate_pairs_reworded_cases_only_by_assertions_that_no_other_case_has():
    before, after = ([case(f"{word} {n}", n) for n in "122"] for word in ("old", "new"))
    assert match_fingerprints(before, after[::-1], by_assertions=True)[:3] == [(None, 0), (None, 1), (0, 2)]


@given(st.lists(st.integers(0, 20), unique=True), st.lists(st.integers(0, 20), unique=True))
def test_rows_pair_with_themselves_whatever_is_added_removed_or_reordered(a, b):
    before, after = (
        [case(json.dumps([n, word]), origin=f"r{n}") for n in rows] for rows, word in ((a, 1), (b, 2))
    )
    found = [(a[i], b[j]) for i, j in match_fingerprints(before, after) if None not in (i, j)]
    assert found == [(n, n) for n in b if n in a]
