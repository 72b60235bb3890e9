"""Finds out whether a reply stands by a name, or only mentions it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from evals.scoring.likeness import without_accents
from evals.scoring.names import MOST_MENTIONS, Index, key_of, words_of
from evals.scoring.numerals import with_digits
from evals.scoring.tongues import NOT, OR

_SEEN = 4000  # characters at each end of a reply
_NEAR = 80

_REMARK = re.compile(r"(?<= )\([^()]*+\)$|^\([^()]*+\) |, (?:who|which) .*+")  # as in "Venera 7 (Venus)"
_LAST_ITEM = re.compile(r" (?:and|&) ")
_LAST_COMMA = re.compile(r"(, [^,]++), (?=[^,]++$)")
_BETWEEN_ITEMS = re.compile(r",? (?:and|&) |, ")
_ASKS_FOR_ORDER = re.compile(r"\b(?:order|sort\w*+|rank\w*+|respectively|sequence|arrange)\b", re.IGNORECASE)
_OFFER = re.compile(r"\b(\w++),? or (?:the |an? )?(\w++)[\w ]{0,30}\?")
_ONLY_COMPARED = re.compile(
    r"\b(?:while|although|though|between|of|both|compared (?:to|with)|and) (?:the )?$", re.IGNORECASE
)
_LATEX_TEXT = re.compile(r"\\(?:text|mathrm)\{([^{}]*+)\}")
_FRACTION = re.compile(r"\\d?frac\{(\w++)\}\{(\w++)\}")
_SUBSCRIPT = re.compile(r"[₀-₉]|(?<=[A-Za-z])_\{?(\d)\}?")
_KIND = re.compile(r"^(?:Mount|Lake|River) | (?:Ocean|River|Desert|Mountains)$")
_MONTH = r"((?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]*+)"
_MONTH_FIRST, _DAY_FIRST = re.compile(rf"{_MONTH} (\d\d?)\b"), re.compile(rf"\b(\d\d?) {_MONTH}")
_OPENING = re.compile(r"[^\n.;:?!]{1,200}?(?=(?<=\w{3})\**+\.\s|, (?:although|followed by|while)\b)")
_LINKING = frozenset({"is", "was", "are", "were", "it", "of", "in", "by"})
_NO_NAME = frozenset({"sure", "yes", "no", "okay", "certainly", "well", "hmm"})
_RENAMES = re.compile(
    r"\b(?:known|called|named?|referred|actually|however|but|correct|wait|also)\b", re.IGNORECASE
)
_ASKS_WHO = re.compile(r"\b(?:who|whom|whose)\b", re.IGNORECASE)

_FILLER = (
    r"""(?:[\s*_"'(]|\b(?:the|an?|in|at|of|by|on|from|be|actually|really|called|named|exactly|it's"""
    r"|city)\b)*+"
)
_DENIED = re.compile(
    rf"""(?: \b(?:not(?!\ only)|never|neither|nor|(?<!none\ other\ )than|no\ longer|unlike|instead\ of)
        | \b(?:except|besides|cannot) | n't | ~~
        | (?:\bnot|n't)\ (?:think|believe)\ (?:that\ )?(?:it|the\ answer)(?:'s|\ is|\ was)
        | \b(?:if|whether)(?:\ (?:it|the\ \w++)(?:'s|\ is|\ was))? | misconception\ is\ that | first\ thought
        | \b(?:many|some|people|might|mistakenly|wrongly)\ (?:think|thought|believe|assume|say|guess)\w*+
          (?:\ that)?(?:\ it(?:'s|\ is|\ was)|\ to)?
        | \b(?:confused|mistaken)\ (?:with|for)
        | (?!no\ )(?:{NOT})(?:\ \w{{1,3}}|是)? | \bno\ (?:es|era|fue) ) {_FILLER} $""",
    re.VERBOSE | re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    rf"""[*_"')]*+ (?: \ (?:is|was|are|were|would\ be)
          (?: (?:\ not|n't) (?!\ (?:only|just|far)|[^.]{{0,60}}\bbut\ (?:it|he|she)\ (?:is|was)) \b
              (?:\ (?:the|it|right|correct|\w++'s)\b | [.,;!] | $) | \ (?:wrong|incorrect) )
        | (?:\ (?!und|et|och|og|en|dan)\w{{2,3}}\b){{0,2}}\ (?!no\b){NOT}
        | 不是 | ではな[いく] | ではありません | [이가]\ ?아[니닙]
        | ,\ but\ it\ (?:could|might|may)\ (?:also\ )?be )""",
    re.VERBOSE,
)
_IS_ONLY_ASKED = re.compile(r"(?:^|[.!?] |\n)(?:Is|Was|Could|Maybe|Perhaps)\b[^.!?\n]*+$")
_OTHER = (
    r"""(?:[*_"'$]|(?:maybe|perhaps|possibly|probably|the|an?|in|e?l[ae]?|it\ (?:could|might|may)\ be)\ )*+"""
)
_OR_BEFORE = re.compile(rf"""(?:\beither|(?<!\()(?-i:{OR}))\ ?{_OTHER}$""", re.VERBOSE | re.IGNORECASE)
_OR_AFTER = re.compile(
    rf"""[*_"'%]*+ (?:,\ (?:[A-Z]\w*+\ ?){{1,3}})*+
    (?:\ ?{OR} | ,\ or(?=\ \S++(?:[.?]|$)) | ,?\ \(?(?:or\ |but\ )?(?:maybe|perhaps|possibly)\b)
    (?!\ (?:so|more|less|simply|just|also|as|rather)\b)""",
    re.VERBOSE,
)


def is_named(reply: str, names: Sequence[str], question: str) -> bool:
    """Whether it asserts one of the names, which all stand for a right answer."""
    seen = reply if len(reply) <= 2 * _SEEN else f"{reply[:_SEEN]}\n{reply[-_SEEN:]}"
    text = with_digits(
        without_accents(_SUBSCRIPT.sub(_as_a_digit, _FRACTION.sub(r"\1/\2", _LATEX_TEXT.sub(r"\1", seen))))
    )
    index = Index(text, asks_who=bool(_ASKS_WHO.search(question[-_SEEN:])))
    forms = [form for name in names for form in _forms_of(name, question[-_SEEN:])]
    wordings = {*forms, *(_LAST_COMMA.sub(r"\1 and ", form) for form in forms)}
    spans = sorted({span for form in wordings for span in index.spans_of(form)})[:MOST_MENTIONS]
    if asserted := next((span for span in spans if is_asserted(text, *span, right=spans)), None):
        if _has_answered_before(text, asserted[0], question[-_SEEN:]):
            return False
        # Where the question offers a choice, a reply names both, and the one that it chooses first.
        rivals = (span for rival in _rivals(question, forms) for span in index.spans_of(rival))
        return not any(span[1] <= asserted[0] and _is_chosen(text, *span) for span in rivals)
    # The items of a list may come in any order.
    lists = (_BETWEEN_ITEMS.split(form) for form in forms if _LAST_ITEM.search(form))
    return not _ASKS_FOR_ORDER.search(question[-_SEEN:]) and any(
        all(any(is_asserted(text, *span) for span in index.spans_of(item)) for item in items)
        for items in lists
    )


def _as_a_digit(found: re.Match[str]) -> str:
    return found[1] or str(unicodedata.digit(found[0]))


def _forms_of(name: str, question: str) -> set[str]:
    """Also without a remark, or a kind that the question names ("Ocean"), and a date in either order."""
    bare, asked = _REMARK.sub("", name) or name, question.lower().replace("mountain", "mount")
    kind = _KIND.search(bare)
    own = _KIND.sub("", bare) if kind and kind[0].strip().lower() in asked else bare
    return {name, bare, own, _MONTH_FIRST.sub(r"\2 \1", bare), _DAY_FIRST.sub(r"\2 \1", bare)}


def _has_answered_before(text: str, start: int, question: str) -> bool:
    """Whether the reply opens with the question's words and another name, as in "The capital is Bergen."."""
    opening = _OPENING.match(text)
    if not opening or opening.end() > start or _RENAMES.search(text, opening.end(), start):
        return False
    known = {word.key for word in words_of(without_accents(question))} | _LINKING
    new = [word for word in words_of(opening[0]) if word.key not in known]
    return bool(new) and all(word.is_capitalised and word.key not in _NO_NAME for word in new)


def _rivals(question: str, names: Sequence[str]) -> Iterator[str]:
    """Saturn, if the question is "Which is larger, Jupiter or Saturn?" and the name is Jupiter."""
    right = {word.key for name in names for word in words_of(without_accents(name))}
    for offer in _OFFER.finditer(without_accents(question[-_NEAR * 4 :])):
        others = [side for side in offer.groups() if key_of(side) not in right]
        if len(others) == 1:
            yield others[0]


def _is_chosen(text: str, start: int, end: int) -> bool:
    return is_asserted(text, start, end) and not _ONLY_COMPARED.search(text[max(0, start - _NEAR) : start])


def is_asserted(text: str, start: int, end: int, right: Sequence[tuple[int, int]] = ()) -> bool:
    """Neither denied nor one guess among others. `right` has the places of answers that are as good."""
    before = text[max(0, start - _NEAR) : start]
    is_only_asked = text.startswith("?", end) and _IS_ONLY_ASKED.search(before)
    if is_only_asked or _DENIED.search(before) or _DENIED_AFTER.match(text, end):
        return False
    if (rival := _OR_AFTER.match(text, end)) and not any(0 <= s - rival.end() < 8 for s, _ in right):
        return False
    rival = _OR_BEFORE.search(before)
    return not rival or any(0 <= start - len(rival[0]) - e < 4 for _, e in right)
