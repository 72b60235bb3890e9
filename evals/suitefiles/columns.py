"""What the columns of a table of cases are for, going by their names and then by their cells."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from evals.suitefiles.advice import template_advice
from evals.suitefiles.expected import is_sentence
from evals.suitefiles.rows import HeaderTest, Row, cell_place
from evals.suitefiles.shorthand import known_type, spelled
from sable.errors import InvalidInput
from sable.reading.faults import Report, label

WANTED = "the column names: input or question, and answer or assertion columns such as contains"

_OWN_PROMPTS = ("input", "prompt")
# The names that people use, each list with the likeliest first.
_PROMPTS = (*_OWN_PROMPTS, "question", "query", "problem", "user_input", "questions", "question_text")
_RIGHT = ("ground_truth", "gold", "golden", "expected", "correct", "true", "accepted", "ideal", "reference")
_TRUTHS = (
    *("ground_truth", "ground_truths", "groundtruth", "gold", "expected", "ideal"),
    *(f"{right}_{thing}" for right in _RIGHT for thing in ("answer", "answers", "output", "response")),
)
_REPLIES = ("answer", "answers")  # beside one of the truths, this is what some model once said
_ANSWERS = (*_TRUTHS, "target", "reference", *_REPLIES)
_IDS = ("id", "case_id", "test_id", "question_id", "task_id")
_TAGS = ("category", "tag", "topic", "subject", "difficulty")
_TAG_LISTS = ("tags", "categories")
_REMARKS = re.compile(
    r"(remark|note|comment|description|explanation|rationale|source|author|owner|reviewer|status|date|title)s?"
    r"(_?[0-9]+)?|name|no\.?|#|index|unnamed:_[0-9]+|__index_level_[0-9]+__"
)
_CITATION = re.compile(
    r"://|www\.|\.[a-z]{2,4}\b|\b(?:pp?\.|page|section|chapter) ?[0-9]|\b[12][0-9]{3}\)", re.I
)
_HAS_ITS_TEXT = re.compile(r""":\s*\S|["“\n]|\s'|of (?:these|the following)""")
_NAMES_SOMETHING = re.compile(r"\s(?!I\b)[A-Z]|[0-9]")
_ORDER = "(?i:translate|summari[sz]e|classify|rewrite|paraphrase|proofread|correct)"
# A bare order, or a short question about an "it" that it never names.
_LACKS_ITS_TEXT = re.compile(
    rf"{_ORDER}(?: it| this| the (?:text|sentence|phrase|passage))?(?: (?:in|into|to|from|as) \w+){{0,2}}\W*"
    rf"|(?!.*(?:{_NAMES_SOMETHING.pattern}))(?:[\w']+ ){{1,4}}"
    r"(?:it(?! take| \w+ to )|its|he|she|his|her|him|they|their|them|this|these)(?: [\w']+){0,3}\W*"
)
_POINTS_AT_A_TEXT = re.compile(
    rf"^{_ORDER} (?:it|in|into|to|from|as|the (?:text|sentence|phrase|passage))\b"
    r"|\b(?:this|these|following"
    r"|the (?:text|sentence|phrase|passage|word|e?mail|message|review)(?=\W*$| in| say))\b",
    re.IGNORECASE,
)
_ABOUT_THE_TEST = re.compile(r"\b(?:check|test|verif|ensur|should|expect|model|ask|answer)", re.IGNORECASE)
_EXPECTED = re.compile(r"__expected_?[0-9]*")

_Rows = Sequence[Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Columns:
    prompt: str
    answer: str | None
    checks: frozenset[str]  # `__expected`, and those named after a type
    id: str | None
    tags: list[str]
    tag_lists: list[str]


def is_expected_column(name: str) -> bool:
    return _EXPECTED.fullmatch(spelled(name)) is not None


def is_answer_column(name: str) -> bool:
    return spelled(name) in _ANSWERS


def _is_check_column(name: str) -> bool:
    return is_expected_column(name) or (known_type(name) is not None and not is_answer_column(name))


def _is_prompt(name: str) -> bool:
    return spelled(name) in _PROMPTS


def _checks_answers(name: str) -> bool:
    return _is_check_column(name) or is_answer_column(name)


def _has(*tests: Callable[[str], bool]) -> HeaderTest:
    return lambda names: len(names) > 1 and all(any(map(test, names)) for test in tests)


# Tried in turn, so that a title or a case is not taken for the header while a likelier row exists. The last
# three find a header that has no checks or is wrong, so that it can be refused by its names.
HEADER_TESTS: tuple[HeaderTest, ...] = (
    _has(_is_prompt, _checks_answers),
    _has(lambda name: _is_prompt(name) or _checks_answers(name)),
    lambda names: len(names) == 1 and _is_prompt(names[0]),
    lambda names: len(names) > 1 and all(len(name) <= 40 and name[-1] not in "?.!" for name in names),
)


def prompt_column(names: Sequence[str]) -> str | None:
    return _likeliest(names, _PROMPTS)


def is_table_of_cases(names: list[str]) -> bool:
    return HEADER_TESTS[0](names)


def visible_names(header: Row, report: Report) -> list[str]:
    """A hidden prompt has no name here if another is visible, nor has a hidden check if an answer is."""
    names = [cell.strip() for cell in header.cells]
    shown = [name for index, name in enumerate(names) if index not in header.hidden_columns]
    for is_rival, yields in ((_is_prompt, _is_prompt), (is_answer_column, _checks_answers)):
        for index in sorted(header.hidden_columns) if any(map(is_rival, shown)) else ():
            if index < len(names) and yields(names[index]):
                place = cell_place(header.place(), index, names[index])
                report.warn(place, "is hidden in the workbook, so it is left out")
                names[index] = ""
    return names


def place_columns(names: list[str], place: str, rows: _Rows, filename: str, report: Report) -> Columns:
    """Raises InvalidInput unless every column is used, or plainly holds only remarks."""
    cells = {name: cell_place(place, index, name) for index, name in enumerate(names)}
    prompt, id_name = prompt_column(names), _likeliest(names, _IDS)
    answers = [name for name in names if is_answer_column(name)]
    cited = [name for name in answers if _holds_citations(name, rows)] if answers[1:] else []
    cited = cited if [*map(spelled, cited)] == ["reference"] else []  # the answer's source, not the answer
    answer = _likeliest([name for name in answers if name not in cited], _ANSWERS)
    tags, tag_lists = ([name for name in names if spelled(name) in known] for known in (_TAGS, _TAG_LISTS))
    checks = [name for name in names if _is_check_column(name)]
    placed = {*tags, *tag_lists, *checks}
    rest = [name for name in names if name not in placed]
    for used in filter(None, (prompt, answer, id_name)):
        rest.remove(used)
    is_truth = spelled(answer or "") in _TRUTHS
    unused = [n for n in rest if _REMARKS.fullmatch(spelled(n)) or (is_truth and spelled(n) in _REPLIES)]
    unused += cited
    prompts = [name for name in names if name == prompt or spelled(name) in _OWN_PROMPTS]
    faults = {name: "unknown column" for name in rest if name not in (*unused, *prompts)}
    for name in faults.keys() & answers:
        faults[name] = f"this or {label(answer or '')} could be the right answer; name that one expected"
    for name in (*tags, *unused):
        if not _checks_answers(name) and (sign := _sign_of_need(name, prompt, answer, checks, rows)):
            faults[name] = (
                f"would be left out of the prompt, but {sign}; if it is not needed, name it tags or notes"
            )
    if len(prompts) != 1:
        report.add(
            place, f"a table needs exactly one input, prompt or question column, and this has {len(prompts)}"
        )
    for name, cause in faults.items():
        report.add(cells[name], cause)
    if faults or len(prompts) != 1:
        asked = [name for name in names if name in faults or name in prompts]
        report.add("", template_advice(filename, asked, answer, checks, rows))
        report.raise_faults()
    number = next((name for name in checks if spelled(name) == "number"), None)
    if number and _numbers_the_rows(
        number, names.index(number) < names.index(prompts[0]), rows, cells[number]
    ):
        checks.remove(number)
        unused += [number] if id_name else []
        id_name = id_name or number
    if unused:
        report.warn(place, f"these columns are left out: {', '.join(map(label, unused[:20]))}")
    return Columns(prompts[0], answer, frozenset(checks), id_name, tags, tag_lists)


def _likeliest(names: Sequence[str], known: tuple[str, ...]) -> str | None:
    return min(
        (name for name in names if spelled(name) in known),
        key=lambda name: known.index(spelled(name)),
        default=None,
    )


def _filled(name: str, rows: _Rows) -> list[Mapping[str, str]]:
    return [row for row in rows if row.get(name, "").strip()]


def _numbers_the_rows(name: str, is_before_prompt: bool, rows: _Rows, place: str) -> bool:
    """Raises InvalidInput if the `number` column could as well be a check."""
    rows = _filled(name, rows)
    cells = [row[name].strip() for row in rows]
    if not cells or not all(re.fullmatch(r"#?[0-9]{1,9}(?:\.[0-9]{0,2})?", cell) for cell in cells):
        return False
    numbers = [float(cell.lstrip("#")) for cell in cells]
    counts = all(b - a == 1 for a, b in pairwise(numbers)) and (numbers[0] <= 1 or len(numbers) > 2)
    # A limit or a ban says nothing of what the answer is.
    others = [
        n for n in {*rows[0]} - {name} if _checks_answers(n) and not re.match("m(in|ax)_|not?_", spelled(n))
    ]
    is_spare = all(any(row[other].strip() for other in others) for row in rows)
    has_answers = any(is_answer_column(other) and _filled(other, rows) for other in others)
    if counts and (is_before_prompt or has_answers):
        return True
    if is_spare and (is_before_prompt or has_answers or (counts and len(rows) > 1)):
        cause = (
            "could number the rows or be a check; name it id, or name it __expected and write 'number: 42'"
        )
        raise InvalidInput.at(place, cause)
    return False


def _most(signs: Iterable[object], rows: _Rows) -> bool:
    return 2 * sum(map(bool, signs)) > len(rows)


def _holds_citations(name: str, rows: _Rows) -> bool:
    rows = _filled(name, rows)
    return _most((len(row[name].split()) < 7 and _CITATION.search(row[name][:200]) for row in rows), rows)


def _is_passage(text: str) -> bool:
    """Stricter than a sentence, since "High school government and politics" is a label."""
    is_long = len(text.split()) > 5 or text.rstrip()[-1] in ".!?。！？"
    return is_long and is_sentence(text.strip()) and not _CITATION.search(text[:200])


def _sign_of_need(name: str, prompt: str | None, answer: str | None, checks: list[str], rows: _Rows) -> str:
    """Why a column that is named like a tag or a remark seems to be part of the question, if it does."""
    word, rows = spelled(name), _filled(name, rows)
    if not rows or re.match(
        r"note|remark|explanation|rationale|no\b|#|index|__index|unnamed|difficulty", word
    ):
        return ""
    may_be_text = word in ("source", "subject", "topic")
    if may_be_text and _most((_is_passage(row[name]) for row in rows), rows):
        return "it holds sentences"
    if not prompt:
        return "nothing else may be the prompt" if may_be_text else ""
    expected = [*filter(None, [answer]), *(checks if may_be_text else ())]
    first: dict[str, Mapping[str, str]] = {}
    twins = [(first.setdefault(row[prompt].strip(" .?!").lower(), row), row) for row in rows]
    # A long table may well repeat a question or two by mistake.
    if 20 * sum(a[name] != b[name] and any(a[n] != b[n] for n in expected) for a, b in twins) >= len(rows):
        return "the same question has other answers where it differs"
    named = re.compile(rf"\b(?:the|this|following|given) (?:\w+ )?{re.escape(word)}\b(?! of)", re.IGNORECASE)
    is_unique = len({row[name] for row in rows}) == len(rows)  # labels repeat

    def is_about(question: str, cell: str, due: str) -> object:
        if len(question) > 200 or _HAS_ITS_TEXT.search(question):
            return False
        describes = word in ("title", "name", "description") and not _ABOUT_THE_TEST.search(cell[:200])
        if not (may_be_text or describes) or _CITATION.search(cell[:200]):
            return named.search(question)
        # "What colour is the mug?", beside a passage that tells.
        gives_it = due and due[:200].lower() in cell.lower() and _is_passage(cell)
        return (
            named.search(question)
            or _LACKS_ITS_TEXT.fullmatch(question)
            or (may_be_text and is_unique and _POINTS_AT_A_TEXT.search(question))
            or (gives_it and not _NAMES_SOMETHING.search(question))
        )

    signs = (is_about(row[prompt].strip(), row[name], row.get(answer or "", "").strip()) for row in rows)
    return "the question seems to be about it" if _most(signs, rows) else ""
