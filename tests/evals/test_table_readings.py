"""What people's tables mean, through the command and the upload pages, and in every format."""

import io
import json
import textwrap

import pytest
from arro3.io import read_parquet
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from arena.models import Suite as ArenaSuite
from arena.policies import draft_of
from evals.models import Suite
from tests.admin.browsing import Visitor
from tests.evals.commands import no_server  # noqa: F401
from tests.evals.html_forms import Form
from tests.evals.suitefile_samples import outline, read, refusal
from tests.evals.test_data_templates import asking, expanded, fault, lines, parquet, parquet_of
from tests.evals.test_suitefiles_tables import table, with_sheet_xml, workbook
from tests.factories import AccountFactory
from tests.needs import public_data

# ruff: noqa: F811

pytestmark = pytest.mark.usefixtures("unconfined")

FORMATS = ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"]
BY_NUMBER = "template: {input: '{{ question }}', assertions: [{type: number, value: '{{ number }}'}]}"


def saved(extension, header, *rows):
    if extension == "xlsx":
        return workbook(header, *rows)
    if extension in ("csv", "tsv"):
        return table(header, *rows, delimiter="," if extension == "csv" else "\t").encode()
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if extension == "parquet":
        return parquet_of(records)
    return json.dumps(records).encode() if extension == "json" else lines(*records)


def values(draft):
    return [task.assertions[0].value for task in draft.tasks]


@pytest.fixture
def dry_run(no_server, engine, tmp_path):
    """Gives the command's output, with `cases` as pairs of an input and its checks."""

    def run(name, content=None, *flags):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        model = ("--model", "m", "--judge", "j", "--base-url", engine.url)
        done = no_server(name, *model, "--dry-run", "--json", *flags)
        planned = json.loads(done.out)["planned"][0]["cases"] if done.code == 0 else []
        done.cases = [(c["input"], [(a["type"], a["value"]) for a in c["assertions"]]) for c in planned]
        return done

    return run


def test_a_question_and_answer_table_passes_the_replies_that_give_the_answer(no_server, engine, tmp_path):
    rows = {
        "Capital of Peru?": ("Lima", "The capital of Peru is Lima."),
        "Days in a week?": ("7", "There are 7 days in a week."),
        "A city in Norway?": ("['Oslo', 'Bergen']", "**Bergen**"),
        "Capital of Italy?": ("Rome", "It is Milan."),
    }
    (tmp_path / "a.csv").write_text(table(["question", "answer"], *([q, a] for q, (a, _) in rows.items())))
    engine.reply = lambda seen: rows[seen.prompt][1]
    done = no_server("a.csv", "--model", "m", "--base-url", engine.url, "--json")
    assert [result["passed"] for result in json.loads(done.out)["runs"][0]["results"]] == [True] * 3 + [False]


@pytest.mark.parametrize("extension", FORMATS)
def test_every_format_has_the_same_reading(dry_run, extension):
    content = saved(
        extension,
        ["number", "question", "answer", "ground_truth", "source"],
        ["1", "A city in Norway?", "Lima", "['Oslo', 'Bergen']", "Atlas"],
        ["2", "Why is ice slippery?", "Magic", "Its surface is a thin layer of water.", "Atlas"],
        ["3", "Price of 3 kettles?", "1", "1.250,25", "Price list"],
        ["4", "Grams in 2 kg?", "1", "2.000", "https://example.com/units"],
        ["", "Total", "", "3250,25", ""],
    )
    done = dry_run(f"a.{extension}", content)
    assert [checks for _, checks in done.cases] == [
        [("answer", ["Oslo", "Bergen"])],
        [("reference", "Its surface is a thin layer of water.")],
        [("answer", "1.250,25")],
        [("answer", "2000")],
    ]
    for notice in ("left out: answer, source", "is a row of totals", "is a sentence"):
        assert notice in done.err


@pytest.mark.parametrize(
    ("cell", "check"),
    [
        ("Paris, France", None),
        ("One Flew Over the Cuckoo's Nest", None),
        ("The Curious Incident of the Dog in the Night-Time", None),
        ("Marjorie and James Sanger Center for the Sciences.", None),
        ("Who Framed Roger Rabbit?", None),
        ("the lord of the rings", None),
        ("About 30 days.", None),
        ("中华人民共和国", None),
        ("Reference: ISO 9001", None),
        ("Cost: $5", None),
        ("python", None),
        ("K", None),
        ("[3, 4)", None),
        ("Answer: 42", ("answer", "42")),
        ("answer: Time is a flat circle.", ("answer", "Time is a flat circle.")),
        ("equals: Oslo", ("equals", "Oslo")),
        ("reference: Oslo", ("reference", "Oslo")),
        ("16 - 7 = 9 eggs\n#### 9", ("answer", "9")),
        ('["Oslo", "Troms\\u00f8"]', ("answer", ("Oslo", "Tromsø"))),
        ("['Oslo' 'Bergen'\n 'Mo, i Rana']", ("answer", ("Oslo", "Bergen", "Mo, i Rana"))),
        ("['It\\'s', \"O'Neil\", 4]", ("answer", ("It's", "O'Neil", "4"))),
        ("answer: ['a', 'b']", ("answer", ("a", "b"))),
        ("contains-any: ['a, b', 'c']", ("contains_any", ("a, b", "c"))),
        ("AC/DC", None),
        ("1 / 2", None),
        ("P(A|B)", None),
        ("1,250.5", None),
        ("Gertrude Bell (2014 film)", None),
        ("[1969]", ("answer", "1969")),
        ('{"city": "Oslo"}', ("contains_json", '{"const":{"city":"Oslo"}}')),
    ],
)
def test_an_answer_cell_is_read_by_what_it_holds(cell, check):
    draft = read(table(["question", "answer"], ["Which?", cell]), "a.csv")
    assert (outline(draft), draft.warnings) == ([("Which?", [check or ("answer", cell)])], ())


@pytest.mark.parametrize(
    "cell",
    [
        "It is Paris.",
        "Yes, to 40 countries",
        "No, never",
        "Within 30 days of purchase",
        "30 days from delivery",
        "In the settings menu",
        "Mumbai or Bombay",
        "red; green",
        "2,3",
        "2, 3 and 5",
        "The capital of France is Paris",
        "Refunds take five working days",
        "Die Hauptstadt von Frankreich ist Paris.",
        "法国的首都是巴黎。",
        "def double(n):\n    return 2 * n",
        'print("hi")',
        "SELECT name FROM users WHERE age > 30",
    ],
)
def test_a_sentence_or_code_is_left_to_the_judge(cell):
    assert outline(read(table(["question", "answer"], ["?", cell]), "a.csv")) == [
        ("?", [("reference", cell)])
    ]


@pytest.mark.parametrize(
    ("column", "kind"),
    [("reference", "answer"), ("Expected Output", "answer"), ("__expected", "equals"), ("equals", "equals")],
)
def test_a_columns_name_says_whether_its_text_is_exact(dry_run, column, kind):
    assert dry_run("a.csv", f"input,{column}\nWhich?,Oslo").cases == [("Which?", [(kind, "Oslo")])]


@pytest.mark.parametrize("cell", ["B", "(b)", "B) Oslo"])
def test_a_letter_is_a_choice_where_the_question_has_options(cell):
    draft = read(table(["question", "answer"], ["Which? A) Lima B) Oslo", cell]), "a.csv")
    assert outline(draft)[0][1] == [("choice", "B")]


@pytest.mark.parametrize("extension", ["json", "jsonl", "parquet"])
def test_a_real_list_holds_the_accepted_answers(dry_run, extension):
    done = dry_run(f"a.{extension}", saved(extension, ["question", "answer"], ["Which?", ["Oslo", "Bergen"]]))
    assert done.cases == [("Which?", [("answer", ["Oslo", "Bergen"])])]


@pytest.mark.parametrize("cell", ["[1, 2, 3]", "['fig', 'pear']"])
def test_a_list_that_may_be_one_answer_is_refused(cell):
    row = ["Sort 3, 1, 2 or pear, fig", cell]
    assert "could be one answer or several" in refusal(table(["question", "answer"], row), "a.csv")
    assert len(values(read(table(["question", "answers"], row), "a.csv"))[0]) > 1


def test_a_template_reads_a_list_in_a_cell_as_answers():
    recipe = "template: {input: '{{ q }}', assertions: [{type: answer, value: '{{ a }}'}]}"
    assert values(expanded(recipe, "q,a\nWhich?,\"['x', 'y']\"", "a.csv")) == [("x", "y")]


@pytest.mark.parametrize("has_template", [False, True])
def test_hidden_rows_totals_and_other_sheets_are_left_out(dry_run, tmp_path, has_template):
    def change(sheet):
        sheet.row_dimensions[3].hidden = True
        notes = sheet.parent.create_sheet("Read me", 0)
        for row in (["Fill it in like this:"], ["question", "number"], ["1 + 1?", 2], ["Thanks"]):
            notes.append(row)
        notes.row_dimensions[2].hidden = True
        sheet.parent.create_sheet("Lists").append(["easy", "hard"])

    rows = ["question", "number"], ["2 + 2?", 4], ["Retired", 9], ["3 + 3?", 6], ["Yhteensä", "=SUM(B2:B4)"]
    (tmp_path / "a.xlsx").write_bytes(workbook(*rows, change=change))
    done = dry_run("suite.yaml", f"data: a.xlsx\n{BY_NUMBER if has_template else ''}")
    assert done.cases == [("2 + 2?", [("number", "4")]), ("3 + 3?", [("number", "6")])]
    for notice in ("row 3: is hidden", "row 5: is a row of totals", "not 'Read me', 'Lists'"):
        assert notice in done.err


@pytest.mark.parametrize(
    ("last", "count"),
    [
        *[
            (row, 2)
            for row in (
                "Grand Total:,,10",
                ",TOTAL,2 cases",
                ",Sum,10",
                ",Average,5",
                ",Total marks,10",
                "all,Total (2 rows),10",
            )
        ],
        *[(row, 3) for row in (",Sum,3", ",Total of 4 and 6,10", ",What is the total?,10", ",Ten,10")],
    ],
)
def test_a_row_of_totals_is_told_from_a_case(last, count):
    assert len(read(f"id,question,answer\na,Four,4\nb,Six,6\n{last}", "a.csv").tasks) == count


def test_a_promptfoo_config_leaves_out_the_same_rows_and_has_no_type_called_answer(dry_run, tmp_path):
    def change(sheet):
        sheet.row_dimensions[3].hidden = True
        sheet.parent.create_sheet("Read me").append(["One row to a test."])

    rows = ["q", "__expected"], ["2 + 2?", "answer: 4"], ["Retired", 9], ["Total", 9]
    (tmp_path / "a.xlsx").write_bytes(workbook(*rows, change=change))
    done = dry_run("config.yaml", "prompts: ['{{q}}']\ntests: file://a.xlsx")
    assert done.cases == [("2 + 2?", [("equals", "answer: 4")])]
    assert all(notice in done.err for notice in ("is hidden", "row of totals", "not 'Read me'"))


def test_rows_that_share_the_word_total_are_data():
    assert len(expanded(asking("{{ op }} {{ n }}"), "op,n\ntotal,1\ntotal,5", "a.csv").tasks) == 2


def test_two_sheets_of_cases_are_refused_unless_one_is_hidden():
    def copied(state):
        def change(sheet):
            sheet.parent.copy_worksheet(sheet).sheet_state = state

        return workbook(["input", "equals"], ["a", "b"], change=change)

    assert "'Sheet', 'Sheet Copy' could each hold the cases" in refusal(copied("visible"), "a.xlsx")
    assert len(read(copied("hidden"), "a.xlsx").tasks) == 1


def test_a_true_or_false_cell_is_read_as_the_sheet_shows_it(dry_run):
    content = workbook(["question", "answer"], ["Cold?", True], ["Hot?", False])
    assert [checks for _, checks in dry_run("a.xlsx", content).cases] == [
        [("answer", "TRUE")],
        [("answer", "FALSE")],
    ]
    draft = expanded(asking("{{ answer }} {{ 'yes' if answer else 'no' }}"), content, "a.xlsx")
    assert [task.prompt for task in draft.tasks] == ["true yes", "false no"]


def test_a_formula_that_was_never_calculated_is_refused(dry_run):
    content = with_sheet_xml(workbook(["question", "number"], ["?", "=6*7"]), b"</f><v />", b"</f><v>0</v>")
    done = dry_run("a.xlsx", content)
    assert (done.code, "row 2, column number: a formula with no saved result" in done.err) == (2, True)
    assert "no saved result" in fault(BY_NUMBER, content, "a.xlsx")


@pytest.mark.parametrize(
    ("delimiter", "cells", "numbers"),
    [
        (",", ["1.250,25", "2.000", "1,125"], ["1250.25", "2000", "1.125"]),
        (";", ["2,5", "1,125", "2.000 €"], ["2.5", "1.125", "2000"]),
        (";", ["2.5", "1,125", "1.250"], ["2.5", "1,125", "1.250"]),
        (",", ["1,125", "1.250"], ["1,125", "1.250"]),
        ("\t", ["1 250,5", "1,125"], ["1250.5", "1.125"]),
        (";", ["1,125"], None),
        (";", ["1.250", "7"], None),
        (",", ["1.250,25", "3.5", "2.000"], None),
        (",", ["3.142", "1.250.000"], None),
        (",", ["3.142", "0,5"], None),
        (",", ["3.142", "0.125"], ["3.142", "0.125"]),
    ],
)
def test_a_decimal_mark_is_what_its_column_shows_or_is_refused(dry_run, tmp_path, delimiter, cells, numbers):
    content = table(["question", "number"], *([cell, cell] for cell in cells), delimiter=delimiter)
    (tmp_path / "recipe.yaml").write_text(BY_NUMBER)
    for done in (dry_run("a.csv", content), dry_run("a.csv", None, "--recipe", "recipe.yaml")):
        assert done.cases == [(cell, [("number", n)]) for cell, n in zip(cells, numbers or (), strict=False)]
        assert numbers or "or a decimal" in done.err


def test_a_number_that_a_workbook_stores_keeps_its_point():
    content = workbook(["question", "number"], ["a", "1.250,25"], ["b", 1.125])
    for draft in (read(content, "a.xlsx"), expanded(BY_NUMBER, content, "a.xlsx")):
        assert values(draft) == ["1250.25", "1.125"]


@pytest.mark.parametrize(
    ("content", "ids", "kinds"),
    [
        ("number,question,icontains\n1,a,x\n2,b,y", ["1", "2"], ["icontains"]),
        ("question,answer,Number\na,x,11\nb,y,12\nc,z,13", ["11", "12", "13"], ["answer"]),
        ("id,number,question,answer\nq,1,a,x", ["q"], ["answer"]),
        ("question,number,max_words\na,1,9\nb,2,9", [None, None], ["number", "max_words"]),
        ("number,question\n42,a\n7,b", [None, None], ["number"]),
    ],
)
def test_a_number_column_that_counts_the_rows_is_their_id(content, ids, kinds):
    tasks = read(content, "a.csv").tasks
    assert ([task.id for task in tasks], [item.type for item in tasks[0].assertions]) == (ids, kinds)


@pytest.mark.parametrize(
    "content", ["number,question,answer\n7,a,x\n3,b,y", "question,icontains,number\na,x,1\nb,y,2"]
)
def test_a_number_column_that_may_count_the_rows_is_refused(dry_run, content):
    assert "column number: could number the rows or be a check" in dry_run("a.csv", content).err


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ("source", [["Translate into French", "Good morning", "Bonjour"]]),
        ("source", [["Auf Deutsch", "cat", "Katze"], ["Auf Deutsch", "dog", "Hund"]]),
        ("source", [["Who sat?", "The cat sat on the mat.", "cat"]]),
        ("source", [["What language is the text in?", "Guten Tag", "German"]]),
        ("source", [["Translate to Dutch", "cat", "kat"], ["Translate to German", "cat", "Katze"]]),
        ("subject", [["What is its capital?", "Peru", "Lima"], ["Which coin does it use?", "Peru", "sol"]]),
        ("name", [["When was she born?", "Ada Lovelace", "1815"]]),
        ("description", [["What colour is the mug?", "A blue mug that holds 300 ml.", "blue"]]),
        ("subject", [["Is this email spam?", "Win a prize", "yes"]]),
        ("title", [["Who wrote the book with this title?", "Emma", "Austen"]]),
    ],
)
def test_a_column_that_the_question_needs_is_refused_with_a_template(dry_run, extension, column, rows):
    done = dry_run(f"a.{extension}", saved(extension, ["question", column, "answer"], *rows))
    assert (done.code, f"column {column}: would be left out of the prompt" in done.err) == (2, True)
    template = textwrap.dedent(done.err.partition("command line:\n")[2])
    assert dry_run("suite.yaml", template).cases == [
        (f"question: {question}\n{column}: {text}", [("answer", answer)]) for question, text, answer in rows
    ]


@pytest.mark.parametrize(
    "row",
    [
        "What is the source of the Nile?,Lake Victoria,High school government and politics,Employee handbook",
        "Translate into French: cat,chat,high school French,Oxford dictionary",
        'Name the capital of Peru,Lima,geography,"Smith, J. (2020). A short history of the world. Lima."',
    ],
)
def test_labels_and_citations_stay_out_of_the_prompt(row):
    [task] = read(f"question,answer,subject,source\n{row}", "a.csv").tasks
    assert (task.prompt, task.tags) == (row.split(",")[0], (row.split(",")[2],))


@pytest.mark.parametrize(
    ("others", "truth"),
    [
        ("answer,ground_truth", "ground_truth"),
        ("answer,reference", "reference"),
        ("response,gold_label", "gold_label"),
        ("expected,ground_truth", "ground_truth"),
        ("answer,true_answer", "true_answer"),
        ("answer,gold_label", "gold_label"),
        ("answer,is_correct", "answer"),
        *[(f"{other},answer", "answer") for other in ("Pass/Fail", "score", "split", "__index_level_0__")],
    ],
)
def test_no_answer_is_suggested_for_a_prompt(dry_run, others, truth):
    done = dry_run("a.csv", f"context,question,{others}\nIt rains.,Wet?,no,yes")
    assert r'input: "context: {{ context }}\nquestion: {{ question }}"' in done.err
    assert f'value: "{{{{ {truth} }}}}"' in done.err


def labelled(*rows):
    features = {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}
    content = parquet_of([{"text": text, "label": label} for text, label in rows])
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return parquet(read_parquet(io.BytesIO(content)).read_all(), key_value_metadata=metadata)


def test_a_class_label_is_its_name_except_where_it_is_used_as_a_number(dry_run, tmp_path):
    (tmp_path / "a.parquet").write_bytes(content := labelled(("Lovely", 1), ("Dull", 0)))
    recipe = "template: {input: '{{ text }}', assertions: [{type: answer, value: '{{ label }}'}]}"
    done = dry_run("suite.yaml", f"data: a.parquet\n{recipe}")
    assert done.cases == [("Lovely", [("answer", "pos")]), ("Dull", [("answer", "neg")])]
    for expression, prompts in {
        "label | int": ["1", "0"],
        "['a', 'b'][row['label']]": ["b", "a"],
        "label == 1": ["true", "false"],
        "label == 'pos'": ["true", "false"],
        "'yes' if label else 'no'": ["yes", "no"],
    }.items():
        draft = expanded(asking(f"{{{{ {expression} }}}}."), content, "a.parquet")
        assert [task.prompt[:-1] for task in draft.tasks] == prompts
    assert "{{ label | int }}" in fault(
        recipe.replace("text }}", "text }} Say 0 or 1."), content, "a.parquet"
    )
    assert "gives null for this row" in fault(recipe, labelled(("Withheld", -1)), "a.parquet")


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (["test.csv", "train.csv", "validation.csv"], 1),
        (["test-00000-of-00002-a1.csv", "test-00001-of-00002-b2.csv", "train-00000-of-00001-c3.csv"], 2),
        (["algebra_test.csv", "law_test.csv", "algebra_dev.csv", "law_dev.csv"], 2),
        (["test.csv", "train_5k.csv"], 1),
        (["testData.csv", "trainData.csv"], 1),
        (["test_public.csv", "train_full.csv"], 1),
        (["math_test_1k.csv", "math_train_5k.csv"], 1),
        (["val.csv", "train.csv"], 1),
        (["test/a.csv", "train/b.csv"], 1),
        (["data/test.csv", "data/train.csv"], 1),
        (["blood_test.csv", "contest.csv", "train_times.csv"], 3),
    ],
)
def test_of_a_folder_with_splits_only_the_one_for_testing_is_read(dry_run, tmp_path, names, kept):
    for name in names:
        (path := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"question,answer\n{name},4")
    done = dry_run("set", None, "--recipe", "gsm8k")
    assert [prompt for prompt, _ in done.cases] == names[:kept]
    assert ("split is read, not" in done.err) == (kept < len(names))


def test_the_portal_reads_a_parquet_table_and_the_test_split(portal, model):
    def upload(files, **fields):
        files = [
            SimpleUploadedFile(name, saved("parquet", ["question", "answer"], [name, "4"])) for name in files
        ]
        return portal.post("/portal/evals/upload", {"file": files, **fields})

    shown = upload(["train.parquet", "test.parquet"], recipe="gsm8k")
    assert "only the test split is read, not train.parquet" in shown.text
    assert "1 case read" in shown.text
    Form(portal, upload(["a.parquet"])).post()
    assert outline(Suite.objects.get().draft) == [("a.parquet", [("answer", "4")])]


def test_the_admin_and_load_suite_read_a_table_as_the_command_does(model, tmp_path):
    content = saved("parquet", ["number", "question", "answer"], [1, "Which?", ["Oslo", "Bergen"]])
    (tmp_path / "a.parquet").write_bytes(content)
    call_command("load_suite", tmp_path / "a.parquet", "--slug", "loaded")
    operator = Visitor(AccountFactory(is_staff=True, is_superuser=True))
    file = SimpleUploadedFile("a.parquet", content)
    operator.send_again(operator.submit("/admin/arena/suite/add/", file=file, slug="sent", roster="adder"))
    drafts = [outline(draft_of(suite)) for suite in ArenaSuite.objects.all()]
    assert drafts == [[("Which?", [("answer", ("Oslo", "Bergen"))])]] * 2


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("tables/answer-and-truth.csv", ["Oslo"]),
        ("tables/hidden-and-totals.xlsx", ["4", "6"]),
        ("tables/number-column.csv", ["Lima", "Oslo"]),
        ("tables/plain.parquet", ["Oslo"]),
        ("tables/readme-sheet.xlsx", ["Lima"]),
        ("tables/thousands-points.xlsx", ["Oslo", "1250.25", "2000"]),
        ("tables/true-false.xlsx", ["TRUE"]),
        ("tables/formula-not-calculated.xlsx", "no saved result"),
        ("tables/source-column.csv", "{{ source }}"),
        ("decimal-comma.csv", "could be 1125 or a decimal"),
    ],
)
def test_the_collected_tables_are_read_rightly_or_refused(name, reading):
    content = public_data(f"inputs/{name}").read_bytes()
    if isinstance(reading, str):
        assert reading in refusal(content, name)
    else:
        assert values(read(content, name)) == reading


def test_an_address_says_nothing_of_decimal_marks(dry_run):
    done = dry_run("a.csv", "question,answer\nPi?,3.142\nGateway?,192.168.100.200")
    assert done.cases[0] == ("Pi?", [("answer", "3.142")])


def test_a_comma_between_semicolons_is_a_decimal_one():
    assert outline(read("question;answer\nHalf of 5?;2,5", "a.csv")) == [("Half of 5?", [("answer", "2,5")])]


@pytest.mark.parametrize("cell", ["grey / gray", "grey|gray", "grey; gray"])
def test_names_between_marks_are_alternatives_where_the_column_says_so(cell):
    assert values(read(f"question,answers\nColour?,{cell}", "a.csv")) == [("grey", "gray")]
    if ";" not in cell:
        assert "could be one answer or several" in refusal(f"question,answer\nColour?,{cell}", "a.csv")


@pytest.mark.parametrize(
    ("options", "cell", "check"),
    [
        *[("A) x B) y C) z", cell, ("choice", "A,C")) for cell in ("AC", "A;C", "A C", "A and C")],
        ("A) x B) y C) z", "CAB", ("reference", "CAB")),
        ("A) DC B) AC C) both", "AC", ("answer", "AC")),
    ],
)
def test_several_letters_are_a_choice_unless_they_are_a_word_or_a_ranking(options, cell, check):
    assert outline(read(f"question,answer\n{options},{cell}", "a.csv")) == [(options, [check])]


@pytest.mark.parametrize(
    "row", ["Can I return it?,yes,Checks the policy on returns.", "What time is it in Oslo?,noon,Clock"]
)
def test_a_description_of_the_test_is_left_out(row):
    assert len(read(f"question,answer,description\n{row}", "a.csv").tasks) == 1


@pytest.mark.parametrize(("column", "cell"), [("reference", "https://a.test/oslo"), ("__index_level_0__", 4)])
def test_a_source_or_an_index_beside_the_answer_is_left_out(dry_run, column, cell):
    done = dry_run("a.parquet", saved("parquet", ["question", "answer", column], ["Which?", "Oslo", cell]))
    assert done.cases == [("Which?", [("answer", "Oslo")])]


@pytest.mark.parametrize(("first", "expected"), [("answer", "Oslo"), ("notes", "Bergen")])
def test_a_hidden_column_gives_way_to_a_visible_answer(dry_run, first, expected):
    def change(sheet):
        sheet.column_dimensions["C"].hidden = True

    content = workbook(["question", first, "expected"], ["Which?", "Oslo", "Bergen"], change=change)
    done = dry_run("a.xlsx", content)
    assert done.cases == [("Which?", [("answer", expected)])]
    assert ("column expected: is hidden" in done.err) == (first == "answer")


@pytest.mark.parametrize("kind", ["not_contains", "not_icontains", "not_regex"])
def test_a_list_of_forbidden_texts_forbids_each(dry_run, tmp_path, kind):
    done = dry_run("a.csv", table(["input", kind], ["Hi", "['sorry','cannot']"]))
    assert done.cases == [("Hi", [(kind, "sorry"), (kind, "cannot")])]
    recipe = f"template: {{input: Hi, assertions: [{{type: {kind}, value: '{{{{ {kind} }}}}'}}]}}"
    assert "is a list, but would be one text" in dry_run("suite.yaml", f"data: a.csv\n{recipe}").err
    (tmp_path / "t.csv").write_text(
        table(["q", "__expected"], ["Hi", f"{kind.replace('_', '-')}: ['no', 'not']"])
    )
    assert "is a list, but would be one text" in dry_run("c.yaml", "prompts: ['{{q}}']\ntests: t.csv").err


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("not_icontains", ">+\nsecret\n\n", "secret"),
        ("not_regex", ">\nsecret|password", "secret|password"),
        (
            "not_contains",
            ">\nYou are the help desk\nof a kettle shop",
            "You are the help desk of a kettle shop",
        ),
        ("regex", "|\none\ntwo", "one\ntwo"),
        ("not_regex", "'top\nsecret'", "top secret"),
        ("not_regex", ">\nsecret\n|password", None),
        ("not_regex", "|\nsecret\npassword", None),
        ("not_regex", "secret|\npassword", None),
        ("regex", ">-\n[a-z]+\n[0-9]+", None),
        ("not_contains", "|\nsorry\ncannot", None),
    ],
)
def test_yamls_line_breaks_never_change_what_a_check_finds(dry_run, kind, written, value):
    written = written.replace("\n", "\n      ").replace("      \n", "\n")
    done = dry_run("a.yaml", f"cases:\n- input: Hi\n  assertions:\n  - value: {written}\n    type: {kind}\n")
    assert done.cases == ([("Hi", [(kind, value)])] if value else [])
    assert value or "cases[0].assertions[0].value: YAML joins" in done.err
