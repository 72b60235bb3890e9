"""Compares texts as they read, whatever their typography."""

import re
import unicodedata
from collections.abc import Iterable

from sable.reading.lookalikes import PLAIN_FORMS, composed, is_only_typography

_TO_PLAIN = str.maketrans(PLAIN_FORMS | {"…": "..."})

_DASH_IN_A_RANGE = re.compile(r"(?<=\w)–(?=\w)")

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"  # Chinese and Japanese
_UNSPACED = re.compile(f"[{UNSPACED}]")
_WORD_OF_MIXED_TEXT = re.compile(
    rf"(?=\w)[{UNSPACED}]|[^\W{UNSPACED}][^\s\u3000-\u303f\uff00-\uff0f{UNSPACED}]*+"
)


def as_read(text: str) -> str:
    return text if text.isascii() else _DASH_IN_A_RANGE.sub("-", composed(text)).translate(_TO_PLAIN)


def has_any(texts: Iterable[str], wanted: Iterable[str], *, any_case: bool = False) -> bool:
    pairs = [(text, as_read(text)) for text in texts]
    if any_case:
        pairs = [(_in_lower_case(text), _in_lower_case(read)) for text, read in pairs]
    for part in wanted:
        is_literal = is_only_typography(part)
        sought = part if is_literal else as_read(part)
        sought = _in_lower_case(sought) if any_case else sought
        if any(sought in (text if is_literal else read) for text, read in pairs):
            return True
    return False


def _in_lower_case(text: str) -> str:
    return text.replace("İ", "i").casefold()  # which would leave the dot of İ as a character of its own


def starts_with(text: str, start: str) -> bool:
    return text.startswith(start) if is_only_typography(start) else as_read(text).startswith(as_read(start))


def reads_the_same(text: str, other: str) -> bool:
    """Space at either end is not seen."""
    return (
        text.strip() == other
        if is_only_typography(other)
        else as_read(text).strip() == as_read(other).strip()
    )


def without_accents(text: str) -> str:
    """Only those of Latin, Greek and Cyrillic letters. In other scripts a mark makes another sound."""
    if text.isascii():
        return text
    return composed(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", as_read(text))))


def count_words(text: str) -> int:
    """Chinese and Japanese put no spaces between words, so each of their characters counts as one."""
    return len(_WORD_OF_MIXED_TEXT.findall(text) if _UNSPACED.search(text) else text.split())
