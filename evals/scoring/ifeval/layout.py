"""Checks on an answer's paragraphs, lists and other markup."""

import re

from evals.scoring.json_text import is_json

FIRST_WORD = re.compile(r"""[^\s.,?!'"]*""")

_PLACEHOLDER = re.compile(r"\[[^][\n]*+\]")
# As for the authors, a `---` rule and a line that opens in *italics* count too.
_BULLET = re.compile(r"^[^\S\n]*+(?:-|\*[^*])", re.MULTILINE)
_HIGHLIGHTS = (re.compile(r"\*([^*\n]*+)\*"), re.compile(r"\*\*([^*\n]*+)\*\*"))
_SECTION_NUMBER = re.compile(r"\0\s?\d")
_FROM_TITLE_TO_LINE_END = re.compile(r"<<(.{3,})")
_OPENING_FENCE = re.compile(r"\A```(?:json|Json|JSON)?")


def count_placeholders(answer: str) -> int:
    return len(_PLACEHOLDER.findall(answer))


def count_bullets(answer: str) -> int:
    return len(_BULLET.findall(answer))


def count_highlights(answer: str) -> int:
    return sum(len(_filled(pattern.findall(answer))) for pattern in _HIGHLIGHTS)


def count_sections(answer: str, heading: str) -> int:
    # NUL stands in for the heading, so that a user's text never becomes part of a pattern.
    return len(_SECTION_NUMBER.findall(answer.replace("\0", "\ufffd").replace(heading, "\0")))


def has_title(answer: str) -> bool:
    titles = (rest.rpartition(">>")[0] for rest in _FROM_TITLE_TO_LINE_END.findall(answer))
    return any(title.lstrip("<").rstrip(">").strip() for title in titles)


def is_fenced_or_bare_json(answer: str) -> bool:
    return is_json(_OPENING_FENCE.sub("", answer.strip()).removesuffix("```").strip(), "")


def is_quoted(answer: str) -> bool:
    content = answer.strip()
    return content.startswith('"') and content[1:].endswith('"')


def has_divided_paragraphs(answer: str, count: int) -> bool:
    return len(_divided(answer, "***")) == count


def has_two_responses(answer: str) -> bool:
    responses = _divided(answer, "******")
    return len(responses) == 2 and responses[0] != responses[1]


def has_paragraph_starting(answer: str, count: int, nth: int, word: str) -> bool:
    # The authors skip blank paragraphs when they count, but not when they look for the nth. Here both do.
    paragraphs = _filled(answer.split("\n\n"))
    if len(paragraphs) != count:
        return False
    first = FIRST_WORD.match(paragraphs[nth - 1].lstrip("'").lstrip('"'))
    return first is not None and first[0].lower() == word.lower()


def _divided(answer: str, divider: str) -> list[str]:
    """A divider may open or close the answer, but two with nothing between them spoil it."""
    parts = answer.split(divider)
    return _filled(parts) if all(map(str.strip, parts[1:-1])) else []


def _filled(parts: list[str]) -> list[str]:
    return list(filter(None, map(str.strip, parts)))
