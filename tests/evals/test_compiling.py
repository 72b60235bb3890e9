"""No suite can hold a server for long by being small and costly, and no ordinary one pays for that."""

import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import re2
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl import Workbook

from evals.scoring.assertions import failed_assertions
from evals.suitefiles import (
    Kind,
    read_suite,
    read_suite_file,
    read_with_recipe,
    replacing,
    suite_document,
    suite_from_document,
)
from evals.suitefiles.data import confinement
from evals.suites import saving
from sable.errors import InvalidInput, RateLimited
from sable.reading import patterns
from sable.reading.sized_cache import SizedCache
from sable.reading.terms import reading_with
from tests.deployment import eventually
from tests.evals.html_forms import Form
from tests.evals.runs import suite_body
from tests.evals.test_portal_uploads import upload

COSTLY = [rf"\pL{{300}}a{number}" for number in range(100)]
HEAVY = r"\pL{99}"  # too heavy for the web process, and well within the budget


def case(kind, value):
    return {"input": "?", "assertions": [{"type": kind, "value": value}]}


def suite(values, kind="regex", **settings):
    return {"cases": [case(kind, value) for value in values], **settings}


def read(document):
    return suite_from_document(document, Kind.EVAL)


def faults(reader, *arguments):
    with pytest.raises(InvalidInput) as refusal:
        reader(*arguments)
    return refusal.value.faults


@pytest.fixture
def small_budget(settings):
    settings.SABLE_COMPILE_MS = 100


@pytest.fixture
def no_free_process(monkeypatch):
    """Whatever needs a confined process is refused."""
    monkeypatch.setattr(confinement, "_TURN_WAIT_S", 0)
    with confinement._TURNS, confinement._TURNS:
        yield


@pytest.mark.services
def test_a_hundred_costly_patterns_are_refused_with_the_costliest_the_limit_and_a_remedy(api, model):
    response = api.post("/v1/evals", suite_body(**suite(COSTLY)), format="json")
    first, *others = response.json()["error"]["message"].splitlines()
    assert response.status_code == 400
    assert "2,000 ms (SABLE_COMPILE_MS)" in first
    assert "min_length" in first
    assert len(others) == 2
    assert all("].assertions[0].value: " in line for line in (first, *others))


@pytest.mark.parametrize("pattern", [r"\pL" * 80_000, "a{0,1000}" * 100], ids=["to parse", "to flatten"])
def test_one_pattern_is_stopped_while_it_compiles(small_budget, pattern):
    [fault] = faults(read, suite(["plain", pattern]))
    assert fault.place == "cases[1].assertions[0].value"
    assert "the limit is 50 ms" in fault.cause


SCHEMAS = [{"pattern": rf"\p{{L}}{{50}}{number}"} for number in range(200)]
TEMPLATE = {"template": case("regex", r"\pL{300}{{ n }}")}


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.json", suite(SCHEMAS, "json_schema"), "cases["),
        ("a.json", suite([{"name": "f", "arguments": each} for each in SCHEMAS], "tool_call"), "cases["),
        (
            "a.json",
            suite(["a"], variants=[{"name": f"v{n}", "extract": f"({COSTLY[n]})"} for n in range(50)]),
            "variants[",
        ),
        ("a.csv", "input,__expected\n" + "".join(f"?,not-regex: {each}\n" for each in COSTLY), "row "),
        (
            "a.json",
            {"prompts": ["?"], "tests": [{"assert": [{"type": "regex", "value": v}]} for v in COSTLY]},
            "tests[",
        ),
    ],
    ids=["schemas", "calls", "extracts", "table", "promptfoo"],
)
def test_the_budget_covers_every_place_that_holds_a_pattern(small_budget, name, content, place):
    text = content if isinstance(content, str) else json.dumps(content)
    fault = faults(read_suite, text.encode(), name, Kind.EVAL)[0]
    assert fault.place.startswith(place)
    assert "SABLE_COMPILE_MS" in fault.cause


def test_a_template_has_the_same_budget(small_budget):
    recipe, rows = ("r.json", json.dumps(TEMPLATE).encode()), [("a.csv", b"n\n1\n2\n3\n4\n5\n6\n7\n8\n9\n")]
    fault = faults(read_with_recipe, recipe, rows, Kind.EVAL)[0]
    assert fault.place.startswith("a.csv, row ")
    assert "SABLE_COMPILE_MS" in fault.cause


def test_ordinary_patterns_and_schemas_cost_nothing_however_many(settings, no_free_process):
    settings.SABLE_COMPILE_MS = 1
    cases = [
        case(kind, value)
        for n in range(500)
        for kind, value in (
            ("regex", rf"(?i)order.{{0,40}}\b{n}-\d{{4}}"),
            ("regex", rf"(?:^|$|[^\pL\pM\pN_])été{n}(?:^|$|[^\pL\pM\pN_])"),
            ("json_schema", {"properties": {"id": {"pattern": rf"^{n}-\d{{4}}$"}}, "required": ["id"]}),
        )
    ]
    assert len(read({"cases": cases}).tasks) == 1500


def test_thousands_of_patterns_with_many_unicode_classes_are_not_all_compiled_by_the_web_process(
    no_free_process,
):
    many = ("(?i)" + r"\pL" * 8 + str(n) for n in range(750))
    assert "the server is busy" in faults(read, suite(many))[0].cause


def test_a_repeated_pattern_counts_once():
    assert len(read(suite([HEAVY] * 1000)).tasks) == 1000


def test_what_is_cached_makes_no_difference(small_budget):
    for pattern in COSTLY[:3]:
        patterns.check_pattern(pattern)
    assert "SABLE_COMPILE_MS" in faults(read, suite(COSTLY[:3]))[0].cause


def test_a_pattern_that_is_put_off_gets_the_same_faults():
    wrong = suite([f"{HEAVY}(", "a", f"{HEAVY}("], extract=HEAVY)
    with reading_with(compile_ms=None):
        expected = faults(read, wrong)
    assert (faults(read, wrong), len(expected)) == (expected, 3)


@pytest.mark.parametrize(
    "pattern", [r"\pL*", r"\pL+", r"[^\p{Greek}]?$", r"\Q\p{\E|}", r"\\pL|", r"\p{Nope}", r"[a-\pL]", r"\pL("]
)
def test_the_quick_check_of_unicode_classes_agrees_with_a_full_one(pattern):
    def outcome(check):
        try:
            return check(pattern)
        except ValueError as error:
            return str(error)

    assert outcome(patterns.check_quickly) == outcome(patterns.check_pattern)


def test_a_file_on_ones_own_machine_has_no_budget_and_can_be_sent_back_once_stored(small_budget, tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps(suite(COSTLY[:3], extract=f"({COSTLY[3]})")))
    stored = read_suite_file(path, Kind.EVAL)
    assert failed_assertions("é" * 300 + "a0", stored.tasks[0].assertions) == ()
    with replacing(lambda: stored):
        assert read(suite_document(stored)) == stored
        fault = faults(read, suite(COSTLY[:9]))[0]
    assert fault.place[: len("cases[0]")] not in ("cases[0]", "cases[1]", "cases[2]")


def test_a_saved_suite_that_is_over_the_budget_can_still_be_edited(
    small_budget, model, api, portal, tmp_path
):
    cases = [case("regex", pattern) for pattern in COSTLY[:3]]
    body = suite_body(cases, extract=f"({COSTLY[3]})", variants=[{"name": "plain"}])
    (file := tmp_path / "a.json").write_text(json.dumps(body))
    saved = saving.create_suite(api.account, read_suite_file(file, Kind.EVAL))
    page = saved.get_absolute_url()
    assert api.post("/v1/evals", body).status_code == 400
    assert api.put(f"/v1/evals/{saved.id}", body).status_code == 200
    answers = [
        Form.at(portal, f"{page}/cases/0").fill({"input": "Changed"}).post(),
        Form.at(portal, f"{page}/settings").fill({"temperature": "1"}).post(),
        Form.at(portal, f"{page}/variants/0").fill({"temperature": "2"}).post(),
        Form(portal, upload(portal, {"a.json": json.dumps(body)}, path=f"{page}/upload")).post(),
    ]
    assert [answer.status_code for answer in answers] == [302] * 4


def test_an_ordinary_suite_does_not_load_the_one_that_it_replaces():
    with replacing(lambda: pytest.fail("it was loaded")):
        assert read(suite(["a+"])).tasks


def test_one_account_leaves_a_process_for_the_others_and_cannot_queue_without_end():
    def read_as(account):
        with reading_with(sender=lambda: account):
            return read(suite([HEAVY]))

    with ThreadPoolExecutor() as pool:
        with confinement._turn(lambda: 1):
            waiting = [pool.submit(read_as, 1) for _ in range(3)]
            eventually(lambda: confinement._in_line[1] == 4)
            with pytest.raises(RateLimited, match="other suites of yours"):
                read_as(1)
            assert read_as(2).tasks
            assert not any(each.done() for each in waiting)
        assert all(each.result().tasks for each in waiting)
    assert not (confinement._in_line)
    assert not (confinement._served)


def workbook(*, empty_rows=0):
    book, plain, padded = Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["input", "contains"])
    book.active.append(["Hi", "Hello"])
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(padded, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            rows = b"<row><c/><c/><c/><c/></row>" * empty_rows
            target.writestr(name, source.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
    return padded.getvalue()


def test_an_uploaded_workbook_reads_as_one_from_disk_does():
    expected = read_suite(workbook(), "a.xlsx", Kind.EVAL)
    with reading_with(sender=lambda: 1):
        assert read_suite(workbook(), "a.xlsx", Kind.EVAL) == expected


@pytest.mark.services
def test_an_uploaded_workbook_gets_time_in_proportion_to_its_size(portal, model):
    file = SimpleUploadedFile("a.xlsx", workbook(empty_rows=500_000))
    assert "takes too much time or memory" in portal.post("/portal/evals/upload", {"file": file}).text


def test_aliases_inside_a_value_cannot_multiply():
    levels = ", ".join(
        f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]" for a, b in zip("abcde", "bcdef", strict=True)
    )
    [fault] = faults(read, suite([f"{{a: &a [1, 1, 1], {levels}}}"], "json_schema"))
    assert "aliases repeat too much" in fault.cause
    assert read(suite(["{properties: {a: &text {type: string}, b: *text}}"], "json_schema")).tasks


@pytest.mark.parametrize("data", ["gha-creds-1.json", "'*.json'", ".docker/rows.json", "link.jsonl"])
def test_a_suites_data_is_never_a_file_that_holds_keys(tmp_path, data):
    (tmp_path / ".docker").mkdir()
    for name in ("gha-creds-1.json", ".docker/rows.json", ".env", "keys.jsonl"):
        (tmp_path / name).write_text(json.dumps(case("contains", "a")))
    (tmp_path / "link.jsonl").symlink_to(".env")
    (path := tmp_path / "suite.yaml").write_text(f"data: {data}")
    assert "may hold keys" in faults(read_suite_file, path, Kind.EVAL)[0].cause
    path.write_text("data: keys.jsonl")
    assert read_suite_file(path, Kind.EVAL).tasks


def test_a_cache_drops_the_least_recently_used_to_stay_within_its_bytes():
    built = []
    cache = SizedCache(lambda size: (built.append(size), size), max_bytes=10)
    for size in (4, 5, 4, 3, 4, 5, 20, 20):
        cache(size)
    assert built == [4, 5, 3, 5, 20]
    assert cache.held_bytes == 20


def test_threads_that_want_one_value_build_it_once():
    built, together = [], threading.Barrier(4)
    cache = SizedCache(lambda key: (built.append(sum(range(10**6))), 1), max_bytes=10)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (together.wait(), cache("key")), range(4)))
    assert len(built) == 1


def test_compiled_patterns_keep_a_bounded_memory_that_fits_the_largest_case():
    heavy = [rf"\pL{{12}}{number}" for number in range(100)]
    programs = [patterns._compiled(pattern) for pattern in heavy]
    assert [patterns._compiled(pattern) for pattern in heavy[-50:]] == programs[-50:]
    assert patterns._compiled(heavy[0]) is not programs[0]
    assert re2._Regexp._make.cache_info().currsize == 0
