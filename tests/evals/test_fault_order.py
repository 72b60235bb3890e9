"""Faults and warnings are listed as the file is written, whichever check finds them first."""

import io
import json

import pytest
import yaml
from openpyxl import Workbook

from arena import policies
from catalogue.files import read_catalogue
from catalogue.loading import load_catalogue
from evals.suitefiles import Kind, read_suite, read_suite_file, read_with_recipe
from evals.suites import saving
from sable.errors import InvalidInput

pytestmark = pytest.mark.usefixtures("unconfined")

CHECK = {"type": "contains", "value": "a"}
GOOD = {"input": "Hi", "assertions": [CHECK]}
BLANK = {"input": " ", "assertions": [CHECK]}
DOUBTED = {"input": "Hi", "assertions": [{"type": "contains_any", "value": ["a, b"]}]}
TEMPLATE = {"input": "{{ q }}", "assertions": [{"type": "regex", "value": "{{ a }}"}]}


def as_yaml(document):
    return yaml.safe_dump(document, sort_keys=False).encode()


def as_json(document):
    return json.dumps(document).encode()


def as_lines(*records):
    return "\n".join(each if isinstance(each, str) else json.dumps(each) for each in records).encode()


def as_csv(rows):
    return "\n".join(",".join(row) for row in rows).encode()


def as_workbook(rows):
    book, saved = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def faults(read, *arguments):
    with pytest.raises(InvalidInput) as refusal:
        read(*arguments)
    return refusal.value.faults


def places(listed):
    return [fault.place for fault in listed]


def refused_at(data, name="suite.yaml", kind=Kind.EVAL):
    return places(faults(read_suite, data, name, kind))


@pytest.mark.parametrize(("name", "write"), [("suite.yaml", as_yaml), ("suite.json", as_json)])
def test_settings_cases_and_their_keys_keep_their_written_order(name, write):
    odd = {"tags": [""], "assertions": [{"value": "(", "type": "regex", "x": 1}], "y": 1, "input": " "}
    cases = [GOOD, GOOD, odd, *[GOOD] * 7, BLANK]
    document = {"sealed_until": "soon", "samples": 0, "cases": cases, "max_tokens": 0, "z": 1, "name": " "}
    within = ["tags[0]", "assertions[0].value", "assertions[0].x", "y", "input"]
    assert refused_at(write(document), name) == [
        *("sealed_until", "samples"),
        *(f"cases[2].{path}" for path in within),
        *("cases[10].input", "max_tokens", "z", "name"),
    ]


def test_a_key_that_is_missing_comes_after_those_that_are_written():
    document = {"cases": [{"inptu": "Hi", "assertions": [{}]}, BLANK]}
    expected = ["cases[0].inptu", "cases[0].assertions[0].type", "cases[0].input", "cases[1].input"]
    assert refused_at(as_yaml(document)) == expected


def test_clashes_and_repeats_stand_among_the_other_warnings():
    call = {"input": "Call", "assertions": [{"type": "tool_call", "value": {"name": "f"}}]}
    cases = [call, GOOD | {"id": "a"}, GOOD, DOUBTED | {"input": "Oh"}, GOOD | {"id": "a"}]
    draft = read_suite(as_yaml({"tasks": cases}), "suite.yaml", Kind.ARENA)
    assert places(draft.warnings) == ["tasks[0]", "tasks[2]", "tasks[3].assertions[0].value", "tasks[4]"]


def test_a_repeated_json_key_comes_in_its_place():
    assert refused_at(b'{"cases": [NaN], "name": "a", "name": "b"}', "suite.json") == ["cases[0]", "name"]


def test_a_list_of_cases_keeps_the_order_of_its_keys():
    assert refused_at(as_json([{"id": " ", **BLANK}]), "cases.json") == ["[0].id", "[0].input"]


def test_a_line_that_does_not_parse_stands_among_the_others():
    data = as_lines(GOOD, {"id": " ", **BLANK}, *[GOOD] * 7, "{", BLANK)
    expected = ["line 2, id", "line 2, input", "line 10, column 2", "line 11, input"]
    assert refused_at(data, "cases.jsonl") == expected


@pytest.mark.parametrize(("name", "write"), [("cases.csv", as_csv), ("cases.xlsx", as_workbook)])
def test_a_table_is_listed_by_row_and_then_by_column(name, write):
    rows = [["regex", "is_json", "input"], ["(", "perhaps", ""], *[["a", "", "Hi"]] * 7, ["a", "or", "Hi"]]
    assert refused_at(write(rows), name) == [
        *("row 2, column regex", "row 2, column is_json", "row 2, column input"),
        "row 10, column is_json",
    ]


def test_a_tables_warnings_start_at_its_title():
    data = b"Sums,2027\nnumber,id,question,answer\n1,a,One?,1\n2,a,Two?,2\n,,Total,3\n"
    expected = ["row 1", "row 2", "row 4", "row 5"]
    assert places(read_suite(data, "cases.csv", Kind.EVAL).warnings) == expected


def test_the_first_hundred_in_the_file_are_the_ones_listed():
    rows = [["input", "regex", "is_json"], *[["Hi", "(", ""]] * 60, *[["Hi", "a", "perhaps"]] * 150]
    *listed, rest = faults(read_suite, as_csv(rows), "cases.csv", Kind.EVAL)
    assert [place.partition(",")[0] for place in places(listed)] == [f"row {n}" for n in range(2, 102)]
    assert str(rest) == "and 110 more faults"


def test_rows_stand_where_a_suite_file_names_its_data(tmp_path):
    (tmp_path / "rows.csv").write_text("input,regex,is_json\nHi,(,\nHi,a,perhaps\n")
    (tmp_path / "suite.yaml").write_bytes(as_yaml({"samples": 0, "data": "rows.csv", "name": " "}))
    expected = ["samples", "row 2, column regex", "row 3, column is_json", "name"]
    assert places(faults(read_suite_file, tmp_path / "suite.yaml", Kind.EVAL)) == expected


def test_rows_stand_where_a_recipe_has_its_template():
    recipe = {"samples": 0, "template": dict(reversed(TEMPLATE.items())), "name": " "}
    files = [("a.jsonl", as_lines({"q": "Hi", "a": "a"}, {"q": " ", "a": "("})), ("b.csv", b"q,a\nHi,(\n")]
    assert places(faults(read_with_recipe, ("recipe.yaml", as_yaml(recipe)), files, Kind.EVAL)) == [
        "samples",
        "a.jsonl, line 2, template.assertions[0].value",
        "a.jsonl, line 2, template.input",
        "b.csv, row 2, template.assertions[0].value",
        "name",
    ]


def test_the_warnings_of_data_and_of_its_recipe_are_in_one_order():
    recipe = {"system": "{{ x }}", "template": TEMPLATE}
    files = [("a.csv", b"q,a\nHi,a*\nTotal,1\n"), ("b.csv", b"q,a\nTotal,1\nHi,a\n")]
    draft = read_with_recipe(("recipe.yaml", as_yaml(recipe)), files, Kind.EVAL)
    assert places(draft.warnings) == ["system", "a.csv, row 3", "b.csv, row 2"]


def test_a_templates_own_faults_keep_its_order():
    recipe = as_yaml({"template": {"input": "{{ q", "let": {"x": "{{ a"}}})
    listed = faults(read_with_recipe, ("recipe.yaml", recipe), [("a.csv", b"q,a\nHi,a\n")], Kind.EVAL)
    assert places(listed) == ["template.input", "template.let.x"]


def test_a_promptfoo_config_is_listed_as_written_with_its_files_where_it_names_them(tmp_path):
    code = {"type": "javascript", "value": "true"}
    tests = [
        {"assert": [{"type": "regex", "value": "("}], "transform": "x", "vars": {"q": "Hi"}},
        "file://rows.csv",
        "file://more.yaml",
        {"vars": {"q": "Hi"}, "assert": [code]},
    ]
    config = {"max_tokens": 0, "tests": tests, "prompts": ["{{q}}"], "extensions": ["a.js"]}
    (tmp_path / "config.yaml").write_bytes(as_yaml(config))
    (tmp_path / "rows.csv").write_text("q,__expected\nHi,regex: [\nHi,javascript: 1\n")
    (tmp_path / "more.yaml").write_bytes(
        as_yaml([{"assert": [code], "postprocess": "x", "vars": {"q": "A"}}])
    )
    assert places(faults(read_suite_file, tmp_path / "config.yaml", Kind.EVAL)) == [
        *("max_tokens", "tests[0].assert[0]", "tests[0].transform"),
        *("rows.csv, row 2, column __expected", "rows.csv, row 3, column __expected"),
        *("more.yaml[0].assert[0]", "more.yaml[0].postprocess"),
        *("tests[3].assert[0]", "extensions"),
    ]


def test_a_fault_that_a_promptfoo_config_repeats_is_listed_at_its_first_place():
    test = {"vars": {"q": "Hi"}, "assert": [CHECK], "transform": "x"}
    config = {"prompts": ["{{q}}"], "tests": [test] * 4, "transform": "x"}
    [fault] = faults(read_suite, as_yaml(config), "config.yaml", Kind.EVAL)
    assert fault.place == "tests[0].transform"
    assert fault.cause.endswith("(the same at tests[1].transform and 3 more)")


def test_a_catalogue_is_listed_as_written():
    engines = [{"id": "a", "base_url": "embedded"}] * 2 + [{"timeout_s": 0, "base_url": "x", "id": "b"}]
    document = {"judge": "?", "engines": engines, "x": 1}
    assert places(faults(read_catalogue, as_yaml(document), "catalogue.yaml")) == [
        *("judge", "engines[1].id", "engines[2].timeout_s", "engines[2].base_url", "x")
    ]


@pytest.mark.django_db
def test_a_catalogues_unknown_names_are_listed_as_written():
    prices = {"completion_usd_per_mtok": "2", "prompt_usd_per_mtok": "1"}
    model = {"id": "m", "routes": [{"engine": "none", "model": "m"}], **prices}
    draft = read_catalogue(as_yaml({"judge": "j", "models": [model]}), "catalogue.yaml")
    assert places(faults(load_catalogue, draft)) == ["judge", "models[0].routes[0].engine"]


@pytest.mark.django_db
def test_what_saving_finds_is_listed_as_written_too():
    document = {
        "sealed_until": "2001-01-01",
        "challenge": {"mode": "allowlist", "models": ["none"], "payer": "sponsored", "sponsor_budget_usd": 1},
        "cases": [DOUBTED],
        "roster": ["none"],
        "slug": "sums",
    }
    draft = read_suite(as_yaml(document), "suite.yaml", Kind.ARENA)
    expected = ["sealed_until", "challenge.models[0]", "roster[0]"]
    assert places(faults(policies.check_draft, draft)) == expected
    assert places(saving.warnings_of(draft)) == [
        "challenge",
        "cases[0].assertions[0].value",
        "roster",
        "slug",
    ]


def test_the_api_lists_a_bodys_faults_as_it_is_written(api):
    body = {"cases": [BLANK], "max_tokens": 0, "name": " "}
    error = api.post("/v1/evals", body, format="json").json()["error"]
    assert [fault["place"] for fault in error["faults"]] == ["cases[0].input", "max_tokens", "name"]
