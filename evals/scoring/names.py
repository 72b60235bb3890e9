"""Finds where a name or a formula stands in a text, however it is spelled."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from evals.scoring.likeness import UNSPACED, without_accents
from evals.scoring.numerals import with_digits

MOST_MENTIONS = 20

_JOINED = f"{UNSPACED}\u0e00-\u0eff\uac00-\ud7af"  # scripts that join a word to its neighbour or its ending
_WORD = re.compile(
    rf"""[{_JOINED}] | [A-Z]\.(?:\ ?[A-Z]\.)++
    | (?:(?<![\w)])-)? \d++(?:[.,]\d++)*+(?:st|nd|rd|th|'?s)?(?!\w)
    | [^\W_{_JOINED}] (?:[^\W_{_JOINED}]|[\u0900-\u0963\u0980-\u0dff]|'(?=[a-z]))*+
      (?:\+\+|\#|\+(?!\w|\ \w))? | &""",
    re.VERBOSE,
)
_UNSAID = frozenset({"the", "a", "an"})
_SAME = {"&": "and", "saint": "st", "mount": "mt", "doctor": "dr"}
_SAME |= {"kilometer": "km", "kilometre": "km", "meter": "m", "metre": "m", "kilogram": "kg"}
# With one of these before it, a name is that of another place.
_MAKES_ANOTHER = frozenset({"north", "south", "east", "west", "northern", "new", "papua", "equatorial"})
_STARTS_A_SENTENCE = frozenset({"by", "in", "it", "for", "from", "with", "sir", "mr", "dr", "president"})
_NO_SURNAME = re.compile(r"(?:jr|sr|[ivx]+|\d.*)")
_FORMULA = re.compile(r"[+=<>^\\√≤≥²³]|\w[(\[*]|^[(\[{].*[,;]|(?<![\w'])\w{1,2} ?[-/] ?\w{1,2}(?!\w)")
_SIGN = re.compile(r"\\(?:left|right|[()\[\],;!])|\*\*(?!\d)|[$`{}]|(\S)")  # LaTeX and bold type are no signs
_PLAIN_SIGNS = str.maketrans({"²": "^2", "³": "^3", "×": "*", "·": "*", "–": "-", "≤": "<=", "≥": ">="})
_GOES_BEFORE = re.compile(r"(?:[\w^/-]|[\w)] ?[-+*/] ?)$")
_GOES_ON = re.compile(r"[\w^(]|\.\d| ?[-+*/] ?(?:[\d(]|[a-z]\b)")


class Word(NamedTuple):
    key: str
    start: int
    end: int
    is_capitalised: bool


def words_of(text: str) -> list[Word]:
    words = [Word(key_of(found[0]), *found.span(), found[0][0].isupper()) for found in _WORD.finditer(text)]
    # A capital A within a sentence is a letter, as in "vitamin A".
    may_be_a_letter = not text.isupper() or len(words) == 2
    said = [
        w
        for place, w in enumerate(words)
        if w.key not in _UNSAID or (place and may_be_a_letter and text[w.start : w.end] == "A")
    ]
    return said or words


def key_of(word: str) -> str:
    """The same for a word's plural, its possessive, and its spelling with or without points."""
    key = word.casefold().removesuffix("'s").replace("'", "")
    if key[-1:].isdigit() or key[0].isdigit():
        return re.sub(r",(?=\d{3})|(?:st|nd|rd|th)$", "", key)
    key = key.replace(".", "").replace(" ", "")
    key = re.sub(r"(?:(?<=[sxho])es|(?<!s)s)$", "", re.sub("ies$", "y", key)) if len(key) > 3 else key
    return _SAME.get(key, key)


class Index:
    def __init__(self, text: str, *, asks_who: bool) -> None:
        self._text, self._words, self._asks_who = text, words_of(text), asks_who
        self._places: dict[str, list[int]] = {}  # by a word's first letter
        for place, word in enumerate(self._words):
            self._places.setdefault(word.key[0], []).append(place)

    def spans_of(self, name: str) -> list[tuple[int, int]]:
        """Where it stands in the text."""
        if _FORMULA.search(name):
            return _formula_spans(without_accents(name), self._text)
        if not (words := words_of(with_digits(without_accents(name)))):
            return []
        found = islice(self._runs(words), MOST_MENTIONS)
        return [(self._words[first].start, self._words[first + length - 1].end) for first, length in found]

    def _runs(self, name: list[Word]) -> Iterator[tuple[int, int]]:
        """The place of each mention's first word, and its number of words."""
        keys, words = [word.key for word in name], self._words
        is_a_name = name[0].is_capitalised and name[-1].is_capitalised
        is_personal = (
            is_a_name and 1 < len(name) <= 4 and all(w.is_capitalised or len(w.key) <= 3 for w in name)
        )
        for first in self._places.get(keys[0][0], ()):
            if is_a_name and _follows_a_name(words, first) and words[first - 1].key in _MAKES_ANOTHER:
                continue
            following = words[first : first + len(name) + 2]
            if length := _spelled_alike(following, keys) or (
                is_personal and _with_middle_names(following, keys)
            ):
                yield first, length
        if is_personal and self._asks_who and not _NO_SURNAME.fullmatch(keys[-1]):
            # A surname will do, unless the reply gives it another first name.
            alone = [place for place in self._places.get(keys[-1][0], ()) if words[place].key == keys[-1]]
            before = (words[place - 1].key for place in alone if _follows_a_name(words, place))
            if all(key in keys or key in _STARTS_A_SENTENCE for key in before):
                yield from ((place, 1) for place in alone if words[place].is_capitalised)


def _formula_spans(formula: str, text: str) -> list[tuple[int, int]]:
    """Every sign counts, and no more of a formula may stand on either side."""
    due, signs = [sign for sign, _ in _signs(formula)], list(_signs(text))
    given, place = "".join(sign for sign, _ in signs), -1
    spans: list[tuple[int, int]] = []
    while due and len(spans) < MOST_MENTIONS and (place := given.find("".join(due), place + 1)) >= 0:
        start, end = signs[place][1], signs[place + len(due) - 1][1] + 1
        if not (
            _GOES_BEFORE.search(text[max(0, start - 16) : start].removesuffix("\\left"))
            or _GOES_ON.match(text, end)
        ):
            spans.append((start, end))
    return spans


def _signs(text: str) -> Iterator[tuple[str, int]]:
    """Each character that is part of a formula, with its place."""
    for found in _SIGN.finditer(text):
        yield from ((sign, found.start()) for sign in (found[1] or "").lower().translate(_PLAIN_SIGNS))


def _spelled_alike(words: list[Word], keys: list[str]) -> int | None:
    """How many of these words spell the keys, with a compound in one word or two."""
    given = [word.key for word in words]
    if given[: len(keys)] == keys:
        return len(keys)
    whole = "".join(keys)
    may_join = (len(whole) > 3 or whole[0].isdigit()) and not any(
        key.isdigit() and after[:1].isdigit() for key, after in pairwise(keys)
    )
    lengths = (len(keys) - 1, len(keys) + 1) if may_join else ()
    return next(
        (length for length in lengths if length <= len(given) and "".join(given[:length]) == whole), None
    )


def _with_middle_names(words: list[Word], keys: list[str]) -> int | None:
    """How many of these words are the same first name and surname, with other middle names or none."""
    for length in range(2, len(words) + 1) if words[0].key == keys[0] else ():
        between = words[1 : length - 1]
        are_names = all(word.is_capitalised for word in between) and _are_adjacent(words[:length])
        initials = [word.key[0] for word in between] == keys[1:-1]
        if words[length - 1].key == keys[-1] and are_names and (not (between and keys[1:-1]) or initials):
            return length
    return None


def _follows_a_name(words: list[Word], place: int) -> bool:
    return place > 0 and words[place - 1].is_capitalised and _are_adjacent(words[place - 1 : place + 1])


def _are_adjacent(words: list[Word]) -> bool:
    """With only a space between them, or an initial's point."""
    return all(b.start - a.end <= 1 + (len(a.key) == 1) for a, b in pairwise(words))
