"""Tables whose columns have the names that people give them."""

import json
import textwrap

import pytest

from tests.evals.suitefile_samples import outline, read, refusal
from tests.needs import public_data


def warnings(draft):
    return "\n".join(map(str, draft.warnings))


@pytest.mark.parametrize(
    "header",
    ["question,answer", "input,expected", "Question;Answer", "prompt\tExpected Output", "query,ground_truth"],
)
@pytest.mark.parametrize("above", ["", "Capitals of Europe\n\n"])
def test_the_commonest_tables_check_an_answer(header, above):
    delimiter = next(mark for mark in ",;\t" if mark in header)
    draft = read(
        f"{above}{header}\nOf Norway?,Oslo\nOf Peru?,icontains: lima".replace(",", delimiter), "a.csv"
    )
    assert outline(draft) == [("Of Norway?", [("answer", "Oslo")]), ("Of Peru?", [("icontains", "lima")])]
    assert draft.warnings == ()


def test_ids_and_tags_are_kept_and_remarks_are_left_out_by_name():
    draft = read(
        'ID,category,question,number,tags,Notes,source\nq1,sums,2 + 2?,4,"easy, short",ok,me', "a.csv"
    )
    [task] = draft.tasks
    assert (task.id, task.tags) == ("q1", ("sums", "easy", "short"))
    assert outline(draft) == [("2 + 2?", [("number", "4")])]
    assert warnings(draft) == "row 1: these columns are left out: Notes, source"


def test_the_row_numbers_that_pandas_saves_are_left_out():
    assert outline(read(",question,answer\n0,a,b", "a.csv")) == [("a", [("answer", "b")])]


@pytest.mark.parametrize("answer", ["Choice: red wine", "Choices: a, b", "Not equal: 3 and 4"])
def test_an_answer_that_resembles_a_newer_type_is_still_an_answer(answer):
    assert outline(read(f'input,__expected\na,"{answer}"', "a.csv")) == [("a", [("equals", answer)])]


def test_a_row_with_only_an_id_or_a_remark_is_no_case():
    assert len(read("id,question,answer,notes\n1,a,b,\n2,,,\n,,,more to come", "a.csv").tasks) == 1


def test_the_template_for_lettered_options_checks_a_choice():
    message = refusal("question,A,B,answer\nWhich?,x,y,B", "a.csv")
    assert r"question: {{ question }}\nA: {{ A }}\nB: {{ B }}" in message
    assert "type: choice" in message


def test_a_repeated_id_is_a_warning():
    assert "row 3: repeats the id '1'" in warnings(read("id,input,contains\n1,a,b\n1,c,d", "a.csv"))


@pytest.mark.parametrize(
    ("table", "unplaced", "prompt"),
    [
        ("context,question,answer\nIt rains.,Wet?,yes", ["context"], "context: It rains.\nquestion: Wet?"),
        ("input,output\nWet?,yes", ["output"], "Wet?"),
        ("english,french\nindeed,yes", ["english", "french"], "indeed"),
        (
            'Pupil\'s "words",none,Best Answer\na,b,yes',
            ["none", "Best Answer"],
            'Pupil\'s "words": a\nnone: b',
        ),
    ],
)
def test_columns_that_cannot_be_placed_are_listed_with_a_template_that_works(
    table, unplaced, prompt, tmp_path
):
    message = refusal(table, "my cases.csv")
    assert all(f"column {name}: unknown column" in message for name in unplaced)
    (tmp_path / "my cases.csv").write_text(table)
    template = textwrap.dedent(message.partition("command line:\n")[2])
    assert outline(read(template, "suite.yaml", folder=tmp_path)) == [(prompt, [("answer", "yes")])]


ROWS = [
    {"id": 1, "question": "Of Norway?", "answer": "Oslo", "tags": ["north", "easy"]},
    {"id": 2, "question": "Half of 5?", "answer": 2.5, "tags": None},
]


@pytest.mark.parametrize(
    ("filename", "content"), [("a.json", json.dumps(ROWS)), ("a.jsonl", "\n".join(map(json.dumps, ROWS)))]
)
def test_json_rows_load_as_the_same_table_would(filename, content):
    table = read('id,question,answer,tags\n1,Of Norway?,Oslo,"north,easy"\n2,Half of 5?,2.5,', "a.csv")
    assert read(content, filename).tasks == table.tasks


def test_a_fault_in_json_rows_names_its_line():
    message = refusal('{"question": "a", "answer": "b"}\n\n{"question": " ", "answer": "b"}', "a.jsonl")
    assert message == "line 3, column question: the prompt is blank"


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("a.json", '{"canary": "x", "examples": [{"input": "a", "target": "b"}]}'),
        ("a.json", '{"data": [{"question": "a", "answer": "b"}]}'),
        ("a.jsonl", '{"question": "a", "choices": ["x", "y"], "answer": 1}\n' * 500),
        ("a.jsonl", '{"input": [{"role": "user", "content": "a"}], "ideal": "b"}'),
    ],
)
def test_data_with_no_recipe_gets_one_line_that_points_to_recipes(filename, content):
    [line] = refusal(content, filename).splitlines()
    assert "--recipe NAME" in line
    assert "`template:`" in line


@pytest.mark.parametrize(
    ("name", "warned"),
    [
        ("question-answer.csv", "left out: remarks"),
    ],
)
def test_the_collected_files_load_with_their_warnings(name, warned):
    assert warned in warnings(read(public_data(f"inputs/{name}").read_bytes(), name))
