"""What only a column's cells show: that they are citations, or that the question needs them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from evals.suitefiles.expected import is_sentence
from evals.suitefiles.shorthand import spelled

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

Rows = Sequence[Mapping[str, str]]


def filled(name: str, rows: Rows) -> list[Mapping[str, str]]:
    return [row for row in rows if row.get(name, "").strip()]


def _most(signs: Iterable[object], rows: Rows) -> bool:
    return 2 * sum(map(bool, signs)) > len(rows)


def holds_citations(name: str, rows: Rows) -> bool:
    rows = filled(name, rows)
    return _most((len(row[name].split()) < 7 and _CITATION.search(row[name][:200]) for row in rows), rows)


def _is_passage(text: str) -> bool:
    """Stricter than a sentence, since "High school government and politics" is a label."""
    is_long = len(text.split()) > 5 or text.rstrip()[-1] in ".!?。！？"
    return is_long and is_sentence(text.strip()) and not _CITATION.search(text[:200])


def sign_of_need(name: str, prompt: str | None, answer: str | None, checks: list[str], rows: Rows) -> str:
    """Why a column that is named like a tag or a remark seems to be part of the question, if it does."""
    word, rows = spelled(name), filled(name, rows)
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
