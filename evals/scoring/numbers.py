"""The number that a reply gives as its answer: the one that it marks, or else its last."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

from evals.scoring.marks import REACH, Form, Mark, marks_in
from evals.scoring.numerals import CURRENCY, Numeral, numerals_in, plain

_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_LEAD_IN = re.compile(
    rf"""(?: [\s*_`"':,=~({{\[\\+-] | {CURRENCY} | [A-Za-z]\w{{0,20}}\ ?=
        | (?i: approximately | approx\.? | about | roughly | around | exactly | therefore | thus | then
            | indeed | still | actually | just | equal\ to | negative | minus ) )*+""",
    re.VERBOSE,
)
_NO_ANSWER_FOLLOWS = re.compile(
    r"[\s*_=]*+(?:not|(?:in)?correct|right|wrong|reasonable|consistent|verified|confirmed|in|given|based|\w+ed)\b"
)
_BETWEEN = rf"(?:[\s*%()]|{CURRENCY})*"
_EQUALS = re.compile(rf"(?: ?[A-Za-z]++)?{_BETWEEN}={_BETWEEN}-?{_BETWEEN}")
_OPERATOR = re.compile(rf"(?: ?[A-Za-z]++(?= ?[-+×*/÷]))?(?:[\s%()]|{CURRENCY})*[-+×x*/÷]{_BETWEEN}")
_ALTERNATIVE = re.compile(
    rf"{_BETWEEN}(?:,|,? ?(?:or|and|to)(?: maybe| possibly| perhaps)?| ?[a-z]++ or){_BETWEEN}-?{_BETWEEN}"
)
_DENIED = re.compile(rf"(?:\bnot|n't|\binstead of|\brather than) [*-]*+{CURRENCY}?$")
_FEW_WORDS = re.compile(r"[^\w,(]*+(?:\w++[^\w,(]*+){0,3}+(?:$|[,(])|.{0,30}\b(?:because|since)\b")


def gives_number(answer: str, expected: str) -> bool:
    given = final_number(answer)
    return given is not None and Decimal(expected.replace(",", "")) == given


def final_number(answer: str) -> Fraction | None:
    for mark in marks_in(answer):
        if marked := _marked(
            mark, opens_the_reply=not _DIGIT.search(answer, max(0, mark.position - REACH), mark.position)
        ):
            return marked.value
    return _last(answer)


def _marked(mark: Mark, *, opens_the_reply: bool) -> Numeral | None:
    """None if the mark turns out to introduce no number. A numeral with no value is an answer that fails."""
    text = "=" + plain(mark.text)  # after which a minus is a sign, even with a space
    numerals = _asserted(text)
    if not numerals:
        word = text.strip(" =*_$\"':").lower()
        if word in _WORDS:
            return Numeral(0, 0, Fraction(_WORDS.index(word)))
        return Numeral(0, 0, None) if mark.form is Form.BOX else None
    first = numerals[0]
    is_direct = _LEAD_IN.fullmatch(text, 0, first.start)
    may_be_working = mark.form is Form.LABEL and opens_the_reply
    if may_be_working and not (
        is_direct and _FEW_WORDS.match(text, first.end) and "=" not in text[first.end :]
    ):
        return None
    if is_direct:
        return _result(text, numerals)
    if mark.form is not Form.BOX and _NO_ANSWER_FOLLOWS.match(text):
        return None
    bold = [item for item in numerals if text.count("**", item.end) % 2]
    return bold[0] if len(bold) == 1 else numerals[-1]


def _result(text: str, numerals: list[Numeral]) -> Numeral:
    """Of "7", "3 + 4 = 7" or "7 = 3 + 4". A sum that is not worked out has none, nor has "7 or 8"."""
    sides = [[numerals[0]]]
    for left, right in pairwise(numerals):
        gap = text[left.end : right.start]
        if _EQUALS.fullmatch(gap):
            sides.append([right])
        elif _OPERATOR.fullmatch(gap) or (_ALTERNATIVE.fullmatch(gap) and not _are_alike(left, right)):
            sides[-1].append(right)
        else:
            break
    return next((side[0] for side in reversed(sides) if len(side) == 1), Numeral(0, 0, None))


def _are_alike(a: Numeral, b: Numeral) -> bool:
    """As in "1/2 or 0.5" and "50%, or 0.5"."""
    return a.value is not None and b.value in (a.value, a.value * 100, a.value / 100)


def _last(answer: str) -> Fraction | None:
    digit = _DIGIT.search(answer[::-1])
    if digit is None:
        return None
    end = len(answer) - digit.start()
    start = max(0, end - REACH)
    numerals = _asserted(plain(answer[start : end + 40]))
    # One that begins where the excerpt does may have begun before it.
    return numerals[-1].value if numerals and (not start or numerals[-1].start > 24) else None


def _asserted(text: str) -> list[Numeral]:
    """Leaves out the 5 of "6, not 5"."""
    return [
        item for item in numerals_in(text) if not _DENIED.search(text[max(0, item.start - 24) : item.start])
    ]
