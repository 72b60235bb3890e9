"""The row that each case keeps, for targets and for checks in code."""

import json

import pytest

from sable.reading.json_values import json_value
from sable.reading.terms import reading_with
from tests.evals.suitefile_samples import read
from tests.evals.test_table_readings import saved

HEADER, ROW = ["Question", "answer", "Notes"], ["Half of 5?", "2.50", "easy"]
TEMPLATE = "template:\n  input: '{{ Question }}'\n  assertions: [{type: number, value: '{{ answer }}'}]\n"


@pytest.fixture(autouse=True)
def with_no_server():
    with reading_with(allows_code=False):
        yield


def read_data(folder, filename, content, rest=TEMPLATE):
    (folder / filename).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(f"data: {filename}\n{rest}", "suite.yaml", folder=folder)


@pytest.mark.parametrize("rest", ["", TEMPLATE])
@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_a_case_keeps_its_whole_row(extension, rest, tmp_path):
    [task] = read_data(tmp_path, f"a.{extension}", saved(extension, HEADER, ROW), rest).tasks
    assert json_value(task.vars) == dict(zip(HEADER, ROW, strict=True))


@pytest.mark.parametrize("rest", ["", TEMPLATE])
def test_json_keeps_its_types_and_loses_only_what_it_cannot_hold(rest, tmp_path):
    row = {"Question": "Half of 5?", "answer": 2.5, "tags": ["a"], "status": True, "notes": None}
    [task] = read_data(tmp_path, "a.jsonl", json.dumps(row)[:-1] + ', "index": 1e999}', rest).tasks
    assert json_value(task.vars) == row


def test_a_cell_that_json_cannot_hold_is_left_out():
    [task] = read("question,answer,notes\nHalf of 4?,2,a\0b", "a.csv").tasks
    assert task.vars == {"question": "Half of 4?", "answer": "2"}


def test_a_column_has_its_own_name_however_the_template_spells_it(tmp_path):
    [task] = read_data(tmp_path, "a.csv", "QUESTION,Answer\nHalf of 4?,2").tasks
    assert task.vars == {"QUESTION": "Half of 4?", "Answer": "2"}


def test_a_variants_cases_keep_their_rows(tmp_path):
    rest = TEMPLATE + "variants: [{name: terse, input: '{{ Question }} Be brief.'}]"
    [variant] = read_data(tmp_path, "a.csv", "Question,answer\nHalf of 4?,2", rest).variants
    assert variant.tasks[0].vars == {"Question": "Half of 4?", "answer": "2"}


@pytest.mark.parametrize("rest", ["", TEMPLATE])
def test_a_server_keeps_no_row(rest, tmp_path):
    with reading_with(allows_code=None):
        assert read_data(tmp_path, "a.csv", "Question,answer\nHalf of 4?,2", rest).tasks[0].vars is None


def test_a_template_fills_in_every_key_of_a_case(tmp_path):
    rest = """template:
  input: '{{ q }}'
  output: '{{ said }}'
  context: '{{ pages }}'
  threshold: '{{ least }}'
  vars: {shout: '{{ q | upper }}', said: hidden}
  assertions: [{type: grounded, weight: '{{ worth }}'}, {type: python, value: 'checks.py:polite'}]
"""
    row = {"q": "Open?", "said": 9, "pages": ["From nine.", "Until five."], "least": 0.5, "worth": 3}
    with reading_with(allows_code=True):
        [task] = read_data(tmp_path, "a.json", json.dumps([row]), rest).tasks
    assert (task.output, task.context, task.threshold) == ("9", row["pages"], 0.5)
    assert task.assertions[0].weight == 3
    assert json_value(task.vars) == row | {"shout": "OPEN?", "said": "hidden"}
