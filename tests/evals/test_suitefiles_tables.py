import csv
import io
import zipfile
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from sable.errors import InvalidInput
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from tests.evals.suitefile_samples import outline, read, refusal, seeded

CLEAN = 'input,contains,__expected\n"Two\nlines, here",a,min_length: 4\n"""Oui"" or ""non""?",,0\n'
READING = [
    ("Two\nlines, here", [("contains", "a"), ("min_length", 4)]),
    ('"Oui" or "non"?', [("equals", "0")]),
]


def table(*rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def expecting(cell):
    return table(["input", "__expected"], ["Hi", cell])


def workbook(*rows, change=lambda sheet: None):
    book, data = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(data)
    return data.getvalue()


def with_sheet_xml(data, old, new):
    edited = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(edited, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return edited.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "Checks for May\n\n,,\n" + CLEAN + ",,\n\n",
        CLEAN.replace("input,contains,__expected", " Prompt ,CONTAINS, __Expected1,,"),
        CLEAN.replace('"""Oui"" or ""non""?"', '"Oui" or "non"?'),
        CLEAN + "input,contains,__expected\n",
        'sep=;\ninput;contains;__expected\n"Two\nlines, here";a;min-length:4\n"Oui" or "non"?;;equals: 0',
        'input\tcontains\t__expected\n"Two\nlines, here"\ta\tmin_length: 4\n"Oui" or "non"?\t\t0',
        'contains, input, __expected\na, "Two\nlines, here", min_length: 4\n, "Oui" or "non"?, 0',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    draft = read(content, "a.csv")
    assert (outline(draft), draft.warnings) == (READING, ())


@pytest.mark.parametrize(
    ("cell", "assertions"),
    [
        ("12:30", [("equals", "12:30")]),
        ("https://example.com", [("equals", "https://example.com")]),
        ("The answer is: 4", [("equals", "The answer is: 4")]),
        (" Starts-With : a: b ", [("starts_with", "a: b")]),
        ("equals: similar: x", [("equals", "similar: x")]),
        ("Min words: 5", [("min_words", 5)]),
        ("answer: 42", [("answer", "42")]),
        ("is-json", [("is_json", "")]),
        ("llm-rubric: Polite", [("rubric", "Polite")]),
        ("grade: Polite", [("rubric", "Polite")]),
        ('contains-any: a, "b, c" ,5" nail,', [("contains_any", ("a", "b, c", '5" nail'))]),
        (r'contains-all: "say \"x\"", "a ""b"""', [("contains", 'say "x"'), ("contains", 'a "b"')]),
    ],
)
def test_an_expected_cell_is_a_type_and_a_value(cell, assertions):
    draft = read(expecting(cell), "a.csv")
    assert (outline(draft), draft.warnings) == ([("Hi", assertions)], ())


@pytest.mark.parametrize("cell", ["Answer: 42", "Reference: ISO 9001", "python"])
def test_a_cell_that_only_looks_typed_means_equals_with_a_warning(cell):
    draft = read(expecting(cell), "a.csv")
    assert outline(draft) == [("Hi", [("equals", cell)])]
    assert [warning.place for warning in draft.warnings] == ["row 2, column __expected"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("javascript: output.length > 1", "a javascript check is code"),
        ("similar(0.8): Hello", "'similar' is not supported"),
        ("not-starts-with: a", "'not-starts-with' is not supported"),
        ("is-xml", "'is-xml' is not supported"),
        ("contians: Oslo", "Did you mean contains?"),
        ("Grade: A", "could be a type or text"),
        ("contains(0.5): a", "threshold"),
        ("includes: Oslo", "unknown type"),
        ("max_words: few", "whole number"),
        ("file://check.py", "from a file"),
        ('contains-any: "a, b', "double quote"),
        ("contains-all:", "needs a list"),
        ("contains:", "empty"),
        ("regex: (?=a)", "not_regex"),
        ("a\0b", "NUL"),
    ],
)
def test_a_bad_cell_is_refused_once_by_row_and_column(cell, cause):
    [fault] = refusal(expecting(cell), "a.csv").splitlines()
    assert fault.startswith("row 2, column __expected: ")
    assert cause in fault


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("input,contains,context\na,b,c", "row 1, column context: unknown column\nA column can be input"),
        ("input,prompt,contains\na,b,c", "row 1: a table needs exactly one input, prompt or question column"),
        ("a,b\nc,d", "row 1: a table needs exactly one input, prompt or question column"),
        ("Is it red?,Yes.\nIs it blue?,No.", "found no header row"),
        ("input,contains\n", "a suite needs cases"),
        ("input,contains\nSay 2,500,b", "row 2, column 3: 'b' has no header"),
        ('input,contains\n"a\nb",c\n\nd,', "row 4: has no assertions"),
        ("input,contains\n,b", "row 2, column input: the prompt is blank"),
        ('input,contains\n"a,b\nc,d\n"e",f', "row 2: a cell opens with a double quote"),
        ('input,contains\n"Say "no" twice",b', "row 2: a cell opens with a double quote"),
        ("Is it red?,yes\ninput,equals\nIs it blue?,no", "row 1: looks like a case"),
        ("input,equals\na,b\nequals,input\nd,c", "row 3: repeats the header in another order"),
        ("input,answer\na,#N/A", "row 2, column answer: holds #N/A, which marks a missing value"),
        ("input,is_json\na,perhaps", "row 2, column is_json: expected true"),
        ("input,contains\nZürich,b".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("input,contains\na,b".encode("utf-16-le"), "the text holds NUL characters; save it again as UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(content, message):
    assert refusal(content, "a.csv").startswith(message)


def test_rows_that_may_be_misplaced_bring_a_warning():
    draft = read("Hi,there\ninput,number\nOne?,1\nTotal,1", "a.csv")
    assert [warning.place for warning in draft.warnings] == ["row 1", "row 4"]


def test_a_table_keeps_long_prompts_and_repeated_columns():
    prompt = " a," * 80_000
    draft = read(table(["input", "contains", "contains"], [prompt, "a", "b"]), "a.csv")
    assert outline(draft) == [(prompt, [("contains", "a"), ("contains", "b")])]


def test_a_table_stops_at_the_first_row_past_the_limit():
    content = "input,contains\n" + "a,b\n" * (10 * MAX_TASKS)
    assert refusal(content, "a.csv").startswith("row 20002: more tasks than the limit of 20,000")


@seeded
@given(
    st.lists(st.text('a ,;\t"\n\u2028', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t")
)
def test_whatever_a_csv_writer_writes_reads_back(prompts, delimiter):
    content = table(["input", "equals"], *([prompt, "x"] for prompt in prompts), delimiter=delimiter)
    assert [task.prompt for task in read(content, "a.csv").tasks] == prompts


@seeded
@given(st.text('a ,;\t"\n\r:', max_size=30))
def test_any_table_is_read_or_refused(body):
    with suppress(InvalidInput):
        read(f"input,contains_all,__expected\n{body}", "a.csv")


def test_a_workbook_reads_like_the_same_csv():
    rows = [["Checks", None], [date(2024, 1, 2)], [], *csv.reader(io.StringIO(CLEAN))]
    rows[-1][-1] = 0
    rows[-2][0] = "Two_x000D_\nlines, here"
    data = workbook(*rows, change=lambda sheet: sheet.parent.create_sheet("Empty"))
    assert outline(read(data, "a.xlsx")) == READING


def test_plain_numbers_and_ticks_are_read_from_a_workbook():
    data = workbook(["input", "equals", "is_json"], ["a", 1.5, True], ["b", 2500.0, False])
    assert outline(read(data, "a.xlsx")) == [
        ("a", [("equals", "1.5"), ("is_json", "")]),
        ("b", [("equals", "2500")]),
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (date(2024, 1, 2), "d/m/yy", "a date or time"),
        (0.5, "0%", "shown differently"),
        (1.1, "0.00", "shown differently"),
        (10, "000", "shown differently"),
        (1 / 3, "General", "shown differently"),
        (4111111111111111, "General", "shown differently"),
        ("=1+1", "General", "no saved result"),
        ("#N/A", "General", "spreadsheet error"),
    ],
)
def test_a_cell_whose_text_is_uncertain_is_refused(value, number_format, cause):
    def change(sheet):
        sheet["B2"].number_format = number_format

    [fault] = refusal(workbook(["input", "equals"], ["a", value], change=change), "a.xlsx").splitlines()
    assert fault.startswith("row 2, column equals: ")
    assert cause in fault


def test_a_formula_gives_its_saved_result():
    data = with_sheet_xml(workbook(["input", "equals"], ["a", "=1+1"]), b"</f><v />", b"</f><v>2</v>")
    assert outline(read(data, "a.xlsx")) == [("a", [("equals", "2")])]


def test_cells_outside_the_declared_range_are_read():
    data = with_sheet_xml(workbook(["input", "equals"], ["a", "b"], ["c", "d"]), b"A1:B3", b"A1:B2")
    assert len(read(data, "a.xlsx").tasks) == 2


def test_a_cell_merged_across_rows_is_refused():
    rows = ["input", "equals", "contains"], ["a", "b", "c"], ["d", "e"]
    data = workbook(*rows, change=lambda sheet: sheet.merge_cells("C2:C3"))
    assert refusal(data, "a.xlsx").startswith("row 2, column contains: is merged")


def test_a_damaged_workbook_is_refused():
    data = workbook(["input", "equals"], ["a", "b"])
    for damaged in (CLEAN, data[:-100], with_sheet_xml(data, b"</sheetData>", b"")):
        assert "not a readable xlsx" in refusal(damaged, "a.xlsx")


def test_a_workbook_is_measured_unpacked():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(MAX_SUITE_BYTES + 1))
    assert "64 MiB" in refusal(data.getvalue(), "a.xlsx")


def test_a_workbook_is_not_read_far_past_the_limit_on_tasks(monkeypatch):
    monkeypatch.setattr("evals.suitefiles.workbook.MAX_FILLED_ROWS", 5)
    book, file = Workbook(), io.BytesIO()
    for row in [("input", "contains"), *[("a", "b")] * 9]:
        book.active.append(row)
    book.save(file)
    assert refusal(file.getvalue(), "a.xlsx").startswith("row 6: more tasks than the limit of 20,000")
