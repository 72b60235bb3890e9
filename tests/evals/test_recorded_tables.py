"""The tables that Ragas and DeepEval save, and others that hold answers or contexts."""

import json
import textwrap

import pytest

from sable.reading.terms import reading_with
from tests.evals.suitefile_samples import outline, read, refusal
from tests.evals.test_table_readings import FORMATS, saved

PAGES = ["We open at 9.", 'It\'s "shut" on\nSundays.']
GROUNDED = ("grounded", "")


@pytest.fixture
def no_model():
    with reading_with(allows_code=False, asks_a_model=False):
        yield


def only_case(header, *row, extension="csv"):
    [task] = read(saved(extension, header.split(","), list(row)), f"a.{extension}").tasks
    return task.output, task.context, [(item.type, item.value) for item in task.assertions]


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    "header",
    [
        "user_input,response,reference,retrieved_contexts,faithfulness",
        "question,answer,ground_truth,contexts,answer_relevancy",
        "question,answer,reference,contexts,factual_correctness(mode=f1)",
        "user_input,response,reference,reference_contexts,synthesizer_name",
        "input,actual_output,expected_output,retrieval_context,source_file",
        "input,actualOutput,expectedOutput,retrievalContext,sourceFile",
        "input,output,expected,context,plan",
    ],
)
def test_a_table_gives_its_output_its_truth_and_its_context(no_model, header, extension):
    pages = PAGES if extension in ("json", "jsonl", "parquet") else repr(PAGES)
    found = only_case(header, "When?", "At nine.", "9", pages, "0.5", extension=extension)
    assert found == ("At nine.", PAGES, [("answer", "9"), GROUNDED])


@pytest.mark.parametrize(
    ("cell", "context"),
    [
        ("['One.'\n 'Two.']", ["One.", "Two."]),
        ('["One.", {"page": 2}, null]', ["One.", '{"page": 2}']),
        ("One.|deepeval_source=a.pdf,deepeval_context=Two.", ["One.", "Two."]),
        ("|Day|Hour|\n|---|---|", ["|Day|Hour|\n|---|---|"]),
        ("[1] One | two", ["[1] One | two"]),
    ],
)
def test_a_context_is_read_as_its_writer_meant(no_model, cell, context):
    assert only_case("input,retrieval_context", "When?", cell) == (None, context, [GROUNDED])


def test_only_deepeval_joins_passages_with_a_bar(no_model):
    assert only_case("question,context", "Which?", "P(a|b)")[1] == ["P(a|b)"]


def test_the_ideal_context_stands_in_only_where_no_retrieval_is_recorded(no_model):
    rows = ["a,Ideal.,Found.,x", "b,Ideal.,,x", "c,Ideal.,[],x", "d,,,x"]
    tasks = read("\n".join(["input,context,retrieval_context,contains", *rows]), "a.csv").tasks
    assert [task.context for task in tasks] == [["Found."], ["Ideal."], [], None]
    assert [task.needs_context for task in tasks] == [True, True, True, False]


@pytest.mark.parametrize(
    ("header", "output", "checks"),
    [
        ("question,answer,notes", None, [("answer", "Oslo")]),
        ("question,answer,context", None, [("answer", "Oslo"), GROUNDED]),
        ("question,answer,contexts", "Oslo", [GROUNDED]),
        ("question,answer,ground_truth", "Oslo", [("answer", "Bergen")]),
        ("question,answer,output", "Bergen", [("answer", "Oslo")]),
        ("input,contains,output", "Bergen", [("contains", "Oslo")]),
    ],
)
def test_answer_is_the_output_only_in_the_way_of_ragas(no_model, header, output, checks):
    assert only_case(header, "Where?", "Oslo", "Bergen")[::2] == (output, checks)


@pytest.mark.parametrize(
    "rest", ["", "template: {input: '{{ input }}', output: '{{ output }}', assertions: [{type: is_json}]}"]
)
@pytest.mark.parametrize(("cells", "outputs"), [(["b", None], ["b", ""]), (["", None], [None, None])])
def test_a_blank_is_an_empty_answer_only_among_answers(no_model, cells, outputs, rest, tmp_path):
    rows = [{"input": "a", "output": cell, "expected": "b"} for cell in cells]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    assert [task.output for task in read(f"data: a.json\n{rest}", "a.yaml", folder=tmp_path).tasks] == outputs


TURNS = [
    {"content": "Book a table.", "type": "human"},
    {"content": "", "type": "ai", "tool_calls": [{"name": "book", "args": {"seats": 2}}]},
    {"content": "Done.", "type": "tool"},
    {"content": "It is booked.", "type": "ai"},
]


@pytest.mark.parametrize(("extension", "cell"), [("csv", repr(TURNS)), ("jsonl", TURNS)])
def test_a_ragas_conversation_ends_with_its_output(no_model, extension, cell):
    content = saved(extension, ["user_input", "reference"], [cell, "A table is now booked."])
    [task] = read(content, f"a.{extension}").tasks
    asked, called, answered = task.asked["messages"]
    assert (asked, task.output) == ({"role": "user", "content": "Book a table."}, "It is booked.")
    assert called["tool_calls"][0]["function"] == {"name": "book", "arguments": '{"seats":2}'}
    assert answered["tool_call_id"] == called["tool_calls"][0]["id"]


def test_a_conversation_that_is_cut_short_is_not_sent_as_text():
    content = saved("csv", ["user_input", "reference"], [repr(TURNS)[:-9], "Booked"])
    assert refusal(content, "a.csv").startswith("row 2, column user_input: holds a conversation that is cut")


def test_with_no_model_other_columns_are_named_and_kept_as_vars(no_model):
    row = {"question": "Translate into French", "source": "The cat is asleep.", "user": {"plan": "pro"}}
    draft = read(json.dumps([row | {"answer": "chat"}]), "a.json")
    assert draft.tasks[0].vars == row | {"answer": "chat"}
    assert str(draft.warnings[0]).endswith("are only in each case's vars: user, source")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (
            "input,equals,contians,notes",
            "column contians: unknown column; if it is no misspelling of contains",
        ),
        ("input,equals,output,response", "column response: this or output could be the answer to grade"),
        ("input,answer,reference,notes", "could be the right answer"),
        ("input,answer,gold_label,notes", "column gold_label: this or answer could be the right answer"),
        ("input,equals,plan,plan", "column plan: this column is given twice"),
    ],
)
def test_with_no_model_a_column_that_could_change_a_verdict_is_still_refused(no_model, header, cause):
    assert cause in refusal(f"{header}\na,b,c,d", "a.csv")


def test_a_list_of_cases_gains_no_check_from_its_context(no_model):
    case = {"input": "a", "output": "b", "context": ["c"], "assertions": [{"type": "equals", "value": "b"}]}
    assert outline(read(json.dumps([case]), "a.json")) == [("a", [("equals", "b")])]


def test_goldens_with_only_a_context_are_checked_against_it(no_model):
    assert outline(read('[{"input": "a", "context": ["c"]}]', "a.json")) == [("a", [GROUNDED])]


@pytest.mark.parametrize("extension", FORMATS)
def test_a_bare_model_is_asked_without_old_answers_scores_and_blank_columns(extension):
    header = "input,actual_output,expected_output,context,expected_tools,source_file,faithfulness"
    found = only_case(header, "When?", "At ten.", "9", "", "", "a.pdf", "0.5", extension=extension)
    assert found == (None, None, [("answer", "9")])


@pytest.mark.parametrize(("last", "check"), [("ground_truth", ("answer", "9")), ("faithfulness", GROUNDED)])
@pytest.mark.parametrize("output", ["answer", "response"])
def test_a_bare_model_needs_a_template_that_shows_the_context_and_no_old_answer(
    output, last, check, tmp_path
):
    content = f"question,{output},contexts,{last}\nWhen?,At ten.,['We open at 9.'],9"
    (tmp_path / "a.csv").write_text(content)
    template = textwrap.dedent(refusal(content, "a.csv").partition("command line:\n")[2])
    draft = read(template, "suite.yaml", folder=tmp_path)
    assert outline(draft) == [("question: When?\ncontexts: ['We open at 9.']", [check])]
    assert draft.tasks[0].context == (["We open at 9."] if check == GROUNDED else None)


@pytest.mark.parametrize("naming", ["model: m", "variants: [{name: a, model: m}]"])
def test_a_suite_that_names_a_model_asks_a_bare_one(no_model, naming, tmp_path):
    (tmp_path / "a.csv").write_text("context,question,answer\nIt rains.,Wet?,yes")
    assert "A bare model is not shown a context" in refusal(
        f"data: a.csv\n{naming}", "a.yaml", folder=tmp_path
    )


def test_a_table_saved_by_columns_is_refused_with_the_way_to_save_it():
    assert "orient='records'" in refusal('{"question": ["a"], "ground_truth": ["b"]}', "a.json")
