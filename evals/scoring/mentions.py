"""Finds a name in a reply, and tells whether the reply stands by it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from evals.scoring.likeness import UNSPACED, without_accents
from evals.scoring.numerals import with_digits
from evals.scoring.tongues import NOT, OR

_SEEN = 4000  # characters at each end of a reply
_MOST_MENTIONS = 20
_NEAR = 80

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
_NO_SURNAME = re.compile(r"(?:jr|sr|[ivx]+|\d.*)")
_REMARK = re.compile(r"(?<= )\([^()]*+\)$|^\([^()]*+\) |, (?:who|which) .*+")  # as in "Venera 7 (Venus)"
_LAST_ITEM = re.compile(r" (?:and|&) ")
_BETWEEN_ITEMS = re.compile(r",? (?:and|&) |, ")
_ASKS_FOR_ORDER = re.compile(r"\b(?:order|sort\w*+|rank\w*+|respectively|sequence|arrange)\b", re.IGNORECASE)
_OFFER = re.compile(r"\b(\w++),? or (?:the |an? )?(\w++)[\w ]{0,30}\?")
_ONLY_COMPARED = re.compile(
    r"\b(?:while|although|though|between|of|both|compared (?:to|with)|and) (?:the )?$", re.IGNORECASE
)
_FORMULA = re.compile(r"[+=<>^\\√≤≥²³]|\w[(\[*]|^[(\[{].*[,;]|(?<![\w'])\w{1,2} ?[-/] ?\w{1,2}(?!\w)")
_SIGN = re.compile(r"\\(?:left|right|[()\[\],;!])|\*\*(?!\d)|[$`{}]|(\S)")  # the first are only dress
_PLAIN_SIGNS = str.maketrans({"²": "^2", "³": "^3", "×": "*", "·": "*", "–": "-", "≤": "<=", "≥": ">="})
_GOES_BEFORE = re.compile(r"(?:[\w^/-]|[\w)] ?[-+*/] ?)$")
_GOES_ON = re.compile(r"[\w^(]|\.\d| ?[-+*/] ?(?:[\d(]|[a-z]\b)")
_ASKS_WHO = re.compile(r"\b(?:who|whom|whose)\b", re.IGNORECASE)

_FILLER = (
    r"""(?:[\s*_"'(]|\b(?:the|an?|in|at|of|by|on|from|be|actually|really|called|named|exactly|it's)\b)*+"""
)
_DENIED = re.compile(
    rf"""(?: \b(?:not(?!\ only)|never|neither|nor|than|unlike|instead\ of|except|besides|cannot) | n't | ~~
        | (?:\bnot|n't)\ (?:think|believe)\ (?:that\ )?(?:it|the\ answer)(?:'s|\ is|\ was)
        | \b(?:if|whether)(?:\ it(?:'s|\ is|\ was))?
        | \b(?:many|some|people|might|mistakenly|wrongly)\ (?:think|thought|believe|assume|say|guess)\w*+
          (?:\ that)?(?:\ it(?:'s|\ is|\ was)|\ to)?
        | \b(?:confused|mistaken)\ (?:with|for)
        | (?!no\ )(?:{NOT})(?:\ \w{{1,3}}|是)? | \bno\ (?:es|era|fue) ) {_FILLER} $""",
    re.VERBOSE | re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"""[*_"')]*+ (?: \ (?:is|was|are|were|would\ be)
          (?: (?:\ not|n't) (?:\ (?:the|it|right|correct)\b | [.,;!] | $) | \ (?:wrong|incorrect) )
        | \? | 不是 | で[はわ](?:ない|ありません) | [이가]\ ?아[니닙] )""",
    re.VERBOSE,
)
_OTHER = r"""(?:[*_"'$]|(?:maybe|perhaps|possibly|probably|the|an?|in|it\ (?:could|might|may)\ be)\ )*+"""
_OR_BEFORE = re.compile(rf"""(?:\beither|(?<!\()(?-i:{OR}))\ ?{_OTHER}$""", re.VERBOSE | re.IGNORECASE)
_OR_AFTER = re.compile(
    rf"""[*_"'%]*+ (?:,\ (?:[A-Z]\w*+\ ?){{1,3}})*+
    (?:,?\ ?{OR} | ,?\ \(?(?:or\ |but\ )?(?:maybe|perhaps|possibly)\b)
    (?!\ (?:so|more|less|simply|just|also|as|rather)\b)""",
    re.VERBOSE,
)


class _Word(NamedTuple):
    key: str
    start: int
    end: int
    is_capitalised: bool


def is_named(reply: str, names: Sequence[str], question: str) -> bool:
    """Whether it asserts one of the names, which all stand for a right answer."""
    seen = reply if len(reply) <= 2 * _SEEN else f"{reply[:_SEEN]}\n{reply[-_SEEN:]}"
    text = with_digits(without_accents(seen))
    index = _Index(text, asks_who=bool(_ASKS_WHO.search(question[-_SEEN:])))
    forms = [form for name in names for form in {name, _REMARK.sub("", name) or name}]
    spans = sorted({span for form in forms for span in index.spans_of(form)})[:_MOST_MENTIONS]
    if asserted := next((span for span in spans if is_asserted(text, *span, right=spans)), None):
        # Where the question offers a choice, a reply names both, and the one that it chooses first.
        rivals = (span for rival in _rivals(question, forms) for span in index.spans_of(rival))
        return not any(span[1] <= asserted[0] and _is_chosen(text, *span) for span in rivals)
    # The items of a list may come in any order.
    lists = (_BETWEEN_ITEMS.split(form) for form in forms if _LAST_ITEM.search(form))
    return not _ASKS_FOR_ORDER.search(question[-_SEEN:]) and any(
        all(any(is_asserted(text, *span) for span in index.spans_of(item)) for item in items)
        for items in lists
    )


def _rivals(question: str, names: Sequence[str]) -> Iterator[str]:
    """Saturn, if the question is "Which is larger, Jupiter or Saturn?" and the name is Jupiter."""
    right = {word.key for name in names for word in _words(without_accents(name))}
    for offer in _OFFER.finditer(without_accents(question[-_NEAR * 4 :])):
        others = [side for side in offer.groups() if _key(side) not in right]
        if len(others) == 1:
            yield others[0]


def _is_chosen(text: str, start: int, end: int) -> bool:
    return is_asserted(text, start, end) and not _ONLY_COMPARED.search(text[max(0, start - _NEAR) : start])


def is_asserted(text: str, start: int, end: int, right: Sequence[tuple[int, int]] = ()) -> bool:
    """Neither denied nor one guess among others. `right` has the places of answers that are as good."""
    before = text[max(0, start - _NEAR) : start]
    if _DENIED.search(before) or _DENIED_AFTER.match(text, end):
        return False
    if (rival := _OR_AFTER.match(text, end)) and not any(0 <= s - rival.end() < 8 for s, _ in right):
        return False
    rival = _OR_BEFORE.search(before)
    return not rival or any(0 <= start - len(rival[0]) - e < 4 for _, e in right)


def _words(text: str) -> list[_Word]:
    words = [_Word(_key(found[0]), *found.span(), found[0][0].isupper()) for found in _WORD.finditer(text)]
    # A capital A within a sentence is a letter, as in "vitamin A".
    may_be_a_letter = not text.isupper() or len(words) == 2
    said = [
        w
        for place, w in enumerate(words)
        if w.key not in _UNSAID or (place and may_be_a_letter and text[w.start : w.end] == "A")
    ]
    return said or words


def _key(word: str) -> str:
    """The same for a word's plural, its possessive, and its spelling with or without points."""
    key = word.casefold().removesuffix("'s").replace("'", "")
    if key[-1:].isdigit() or key[0].isdigit():
        return re.sub(r",(?=\d{3})|(?:st|nd|rd|th)$", "", key)
    key = key.replace(".", "").replace(" ", "")
    key = _SAME.get(key, key)
    return re.sub(r"(?:(?<=[sxho])es|(?<!s)s)$", "", re.sub("ies$", "y", key)) if len(key) > 3 else key


class _Index:
    def __init__(self, text: str, *, asks_who: bool) -> None:
        self._text, self._words, self._asks_who = text, _words(text), asks_who
        self._places: dict[str, list[int]] = {}  # by a word's first two letters
        for place, word in enumerate(self._words):
            self._places.setdefault(word.key[:2], []).append(place)

    def spans_of(self, name: str) -> list[tuple[int, int]]:
        """Where it stands in the text."""
        if _FORMULA.search(name):
            return _formula_spans(without_accents(name), self._text)
        if not (words := _words(with_digits(without_accents(name)))):
            return []
        found = islice(self._runs(words), _MOST_MENTIONS)
        return [(self._words[first].start, self._words[first + length - 1].end) for first, length in found]

    def _runs(self, name: list[_Word]) -> Iterator[tuple[int, int]]:
        """The place of each mention's first word, and its number of words."""
        keys, words = [word.key for word in name], self._words
        is_personal = 1 < len(name) <= 4 and all(word.is_capitalised for word in name)
        for first in self._places.get(keys[0][:2], ()):
            following = words[first : first + len(name) + 2]
            if length := _spelled_alike(following, keys) or (
                is_personal and _with_middle_names(following, keys)
            ):
                yield first, length
        if is_personal and self._asks_who and not _NO_SURNAME.fullmatch(keys[-1]):
            # A surname will do, unless the reply gives it another first name.
            alone = [place for place in self._places.get(keys[-1][:2], ()) if words[place].key == keys[-1]]
            if not any(_follows_a_name(words, place) for place in alone):
                yield from ((place, 1) for place in alone if words[place].is_capitalised)


def _formula_spans(formula: str, text: str) -> list[tuple[int, int]]:
    """Every sign counts, and no more of a formula may stand on either side."""
    due, signs = [sign for sign, _ in _signs(formula)], list(_signs(text))
    given, spans, place = "".join(sign for sign, _ in signs), [], -1
    while due and len(spans) < _MOST_MENTIONS and (place := given.find("".join(due), place + 1)) >= 0:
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


def _spelled_alike(words: list[_Word], keys: list[str]) -> int | None:
    """How many of these words spell the keys, with a compound in one word or two."""
    given = [word.key for word in words]
    if given[: len(keys)] == keys:
        return len(keys)
    whole = "".join(keys)
    may_join = len(whole) > 3 and not any(
        key.isdigit() and after[:1].isdigit() for key, after in pairwise(keys)
    )
    lengths = (len(keys) - 1, len(keys) + 1) if may_join else ()
    return next(
        (length for length in lengths if length <= len(given) and "".join(given[:length]) == whole), None
    )


def _with_middle_names(words: list[_Word], keys: list[str]) -> int | None:
    """How many of these words are the same first name and surname, with other middle names or none."""
    for length in range(2, len(words) + 1) if words[0].key == keys[0] else ():
        between = words[1 : length - 1]
        are_names = all(word.is_capitalised for word in between) and _are_adjacent(words[:length])
        if words[length - 1].key == keys[-1] and are_names and not (between and keys[1:-1]):
            return length
    return None


def _follows_a_name(words: list[_Word], place: int) -> bool:
    return place > 0 and words[place - 1].is_capitalised and _are_adjacent(words[place - 1 : place + 1])


def _are_adjacent(words: list[_Word]) -> bool:
    """With only a space between them, or an initial's point."""
    return all(b.start - a.end <= 1 + (len(a.key) == 1) for a, b in pairwise(words))
