"""What the columns of a table of cases are for, going by their names."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from evals.suitefiles.rows import HeaderTest, Row, cell_place
from evals.suitefiles.shorthand import known_type, spelled, type_names
from sable.canonical import compact_json
from sable.errors import InvalidInput
from sable.reading.faults import Report, label

WANTED = "the column names: input or question, and answer or assertion columns such as contains"

_OWN_PROMPTS = ("input", "prompt")
# The names that people use, each list with the likeliest first.
_PROMPTS = (*_OWN_PROMPTS, "question", "query", "problem", "user_input")
_ANSWERS = (
    *("expected", "expected_output", "expected_answer", "correct_answer", "answer", "ideal", "ideal_answer"),
    *("target", "reference", "reference_answer", "ground_truth", "gold", "gold_answer"),
)
_IDS = ("id", "case_id", "test_id", "question_id", "task_id")
_TAGS = ("category", "tag", "topic", "subject", "difficulty")
_TAG_LISTS = ("tags", "categories")
_REMARKS = re.compile(
    r"(remark|note|comment|description|explanation|rationale|source|author|owner|reviewer|status|date|title)s?"
    r"(_?[0-9]+)?|name|no\.?|#|index|unnamed:_[0-9]+"
)
_JINJA_WORDS = ("true", "false", "none", "not", "in", "is", "if", "else", "and", "or", "loop", "self")
_EXPECTED = re.compile(r"__expected_?[0-9]*")


@dataclass(frozen=True, slots=True)
class Columns:
    prompt: str
    answer: str | None  # read like `__expected`
    id: str | None
    tags: list[str]
    tag_lists: list[str]

    def is_assertion(self, name: str) -> bool:
        return name == self.answer or is_assertion_column(name)


def is_expected_column(name: str) -> bool:
    return _EXPECTED.fullmatch(spelled(name)) is not None


def is_assertion_column(name: str) -> bool:
    return is_expected_column(name) or known_type(name) is not None


def _is_prompt(name: str) -> bool:
    return spelled(name) in _PROMPTS


def _checks_answers(name: str) -> bool:
    return is_assertion_column(name) or spelled(name) in _ANSWERS


def _has(*tests: Callable[[str], bool]) -> HeaderTest:
    return lambda names: len(names) > 1 and all(any(map(test, names)) for test in tests)


# Tried in turn, so that a title or a case is not taken for the header while a likelier row exists. The last
# three find a header that has no checks or is wrong, so that it can be refused by its names.
HEADER_TESTS: tuple[HeaderTest, ...] = (
    _has(lambda name: spelled(name) in _OWN_PROMPTS, is_assertion_column),
    _has(_is_prompt, _checks_answers),
    _has(lambda name: _is_prompt(name) or _checks_answers(name)),
    lambda names: len(names) == 1 and _is_prompt(names[0]),
    lambda names: len(names) > 1 and all(len(name) <= 40 and name[-1] not in "?.!" for name in names),
)


def can_place(names: list[str]) -> bool:
    try:
        place_columns(Row(1, names), "", Report())
    except InvalidInput:
        return False
    return any(map(_checks_answers, names))


def place_columns(header: Row, filename: str, report: Report, unit: str = "row") -> Columns:
    """Raises InvalidInput unless every column is used, or plainly holds only remarks."""
    names, place = [cell.strip() for cell in header.cells if cell.strip()], header.place(unit)
    cells = {name: cell_place(place, index, name) for index, name in enumerate(names)}
    prompt, answer, id_name = (_likeliest(names, known) for known in (_PROMPTS, _ANSWERS, _IDS))
    tags, tag_lists = ([name for name in names if spelled(name) in known] for known in (_TAGS, _TAG_LISTS))
    rest = [name for name in names if name not in (*tags, *tag_lists) and not is_assertion_column(name)]
    for used in filter(None, (prompt, answer, id_name)):
        rest.remove(used)
    remarks = [name for name in rest if _REMARKS.fullmatch(spelled(name))]
    unplaced = [name for name in rest if not _REMARKS.fullmatch(spelled(name))]
    prompts = [name for name in names if name == prompt or spelled(name) in _OWN_PROMPTS]
    if len(prompts) != 1:
        report.add(
            place, f"a table needs exactly one input, prompt or question column, and this has {len(prompts)}"
        )
    for name in unplaced:
        if name not in prompts:
            report.add(cells[name], "unknown column")
    if report.count:
        asked = {prompt, *unplaced}
        report.add("", _advice(filename, [name for name in names if name in asked], answer))
    report.raise_faults()
    if answer:
        report.warn(
            cells[answer],
            "is checked by equals, so only that exact reply passes; "
            "for another check, name the column after it, such as number, choice or icontains",
        )
    if answer and (numbering := next((name for name in names if spelled(name) == "number"), None)):
        report.warn(cells[numbering], "is a check; if it numbers the rows, name it id")
    if remarks:
        report.warn(place, f"these columns are left out: {', '.join(map(label, remarks[:20]))}")
    return Columns(prompt or "", answer, id_name, tags, tag_lists)


def _likeliest(names: list[str], known: tuple[str, ...]) -> str | None:
    return min(
        (name for name in names if spelled(name) in known),
        key=lambda name: known.index(spelled(name)),
        default=None,
    )


def _advice(filename: str, asked: list[str], answer: str | None) -> str:
    """`asked` are the columns that may belong in the prompt. Without `answer`, the last is taken for it."""
    expected = answer or (asked.pop() if len(asked) > 1 else "answer")
    lines = [f"{_caption(name)}: {_field(name)}" if len(asked) > 1 else _field(name) for name in asked[:20]]
    prompt, kind = "\n".join(lines), "choice" if {"A", "B"} <= {*asked} else "equals"
    return (
        f"A column can be input or question, answer or __expected, id, category, tags, remarks, or a type: "
        f"{', '.join(type_names())}. Rename or remove the others. "
        "Or, to make the prompt from several columns, save this template as suite.yaml beside the table, "
        "adapt it, and upload it as the table's recipe or load it on the command line:\n"
        f"  data: {compact_json(filename)}\n"
        "  template:\n"
        f"    input: {compact_json(prompt)}\n"
        f"    assertions: [{{type: {kind}, value: {compact_json(_field(expected))}}}]"
    )


def _caption(name: str) -> str:
    return name[:60].replace("{", "(").replace("}", ")")


def _field(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier() and name.lower() not in _JINJA_WORDS
    escaped = name[:200].replace("\\", "\\\\").replace("'", "\\'")
    return f"{{{{ {name[:200]} }}}}" if is_plain else f"{{{{ row['{escaped}'] }}}}"
