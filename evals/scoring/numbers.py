"""The number that a reply gives as its answer: the one that it marks, or else its last."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import islice, pairwise

from evals.scoring.marks import REACH, Form, Mark, after_retraction, first_reading, marks_in
from evals.scoring.numerals import CURRENCY, Numeral, number_in_words, numerals_in, plain

_MOST_IN_A_MARK = 24
_RECENT = 300  # characters of working that are looked at before a mark
_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
_NO_NUMBER = Numeral(0, 0, None)
_LEAD_IN = re.compile(
    rf"""(?: [\W_] | {CURRENCY} | [A-Za-z]\w{{0,20}}\ ?=
        | (?i: (?!unlikely|hardly)[a-z]{{3,}}ly | approx | about | around | therefore | thus | then | indeed
            | still | just | equal\ to | a\ total\ of | the\ number | negative | minus | either | between )
    )*+""",
    re.VERBOSE,
)
_ONLY_WORKING_FOLLOWS = re.compile(r"[\s*_=]*+(?:not|(?:in)?correct|wrong|given|based|\w+ed)\b")
_FEW_WORDS = re.compile(r"[^\w,(]*+(?:\w++[^\w,(]*+){0,3}+(?:$|[,(])|.{0,30}\b(?:because|since)\b")
_FORMULA = re.compile(r"[<>≤≥≠±π√]|\d!|\d(?:[abcinxyzθ]|e(?![-+]\d))\b|^[\s\\]*+[(\[{][^,]*+,.*[)\]}]\s*+$")

# What can stand between two numerals, once spaces, stars and the signs of money are taken out.
_PADDING = re.compile(rf"(?:\s|\*\*|%|{CURRENCY})++")
_UNIT = r"(?: ?/?[A-Za-z]++){0,3}?"
_EQUALS = re.compile(rf"{_UNIT}[ !)]*+(?:=|,? ?(?:which|that) (?:is|equals|gives)|equals)[ (-]*+")
_OPERATOR = re.compile(
    rf"{_UNIT}[ )]*+(?:[-+×*/÷]|\b(?:x|times|plus|minus|(?:divided|multiplied) by))[ (]*+|\)?\("
)
_ALTERNATIVE = re.compile(r"[ )]*+(?:,|,? ?(?:or|to)(?: maybe| possibly| perhaps)?|and|[a-z]++ or)[ (-]*+")
_DENIED = re.compile(
    rf"(?:\bnot|n't|cannot be|\binstead of|\b(?:rather|greater|less) than) [*-]*+{CURRENCY}?$|~~$"
)


def gives_number(answer: str, expected: str) -> bool:
    given = final_number(answer)
    return given is not None and Decimal(expected.replace(",", "")) == given


def final_number(answer: str) -> Fraction | None:
    if _DIGIT.search(corrected := after_retraction(answer)):
        answer = corrected
    marked = first_reading(marks_in(answer), lambda mark: _marked(mark, answer))
    return (marked or _last(answer)).value


def _marked(mark: Mark, answer: str) -> Numeral | None:
    """None if the mark turns out to introduce no number. A numeral with no value is an answer that fails."""
    text = "=" + plain(mark.text)  # after which a minus is a sign, even with a space
    numerals = [item for item in islice(numerals_in(text), _MOST_IN_A_MARK) if not _is_denied(item, text)]
    if mark.form is Form.BOX and _FORMULA.search(text.rpartition("=")[2]):
        return _NO_NUMBER
    if not numerals:
        return number_in_words(text.lstrip(" =*_$\"':")) or (_NO_NUMBER if mark.form is Form.BOX else None)
    first, working = numerals[0], answer[max(0, mark.position - _RECENT) : mark.position]
    is_direct = _LEAD_IN.fullmatch(text, 0, first.start)
    is_bold = len(_in_bold(numerals, text)) == 1
    if mark.form is Form.LABEL and "=" not in working:
        # With no working before it, "Answer:" may only be where the working begins.
        is_brief = is_direct and _FEW_WORDS.match(text, first.end)
        if "=" in text[1:] or not (is_brief or is_bold):
            return None
    if is_direct:
        return _result(text, numerals)
    # "The answer is a multiple of 7" describes the answer, and does not give it.
    is_description = mark.form is Form.STATEMENT and not (is_bold or text.startswith("= that "))
    if is_description or (mark.form is not Form.BOX and _ONLY_WORKING_FOLLOWS.match(text)):
        return None
    return _meant(text, numerals, working)


def _meant(sentence: str, numerals: list[Numeral], working: str) -> Numeral:
    """In "She pays $64 for 16 cups": the one in bold, or that the working ended with, or else the last."""
    if len(bold := _in_bold(numerals, sentence)) == 1:
        return bold[0]
    reached = _last(working).value if len(numerals) > 1 and "=" not in sentence[1:] else None
    return next((item for item in numerals if reached and item.value == reached), numerals[-1])


def _in_bold(numerals: list[Numeral], sentence: str) -> list[Numeral]:
    return [item for item in numerals if sentence.count("**", item.end) % 2]


def _result(text: str, numerals: list[Numeral]) -> Numeral:
    """Of "7", "3 + 4 = 7" or "7 = 3 + 4". A sum that is not worked out has none, nor has "7 or 8"."""
    sides = [[numerals[0]]]
    for left, right in pairwise(numerals):
        written = text[left.end : right.start]
        gap = _PADDING.sub(" ", written).strip()
        is_a_remark = gap == "(" and written != "("  # as in "2 (3 ways)", unlike "2(3)"
        is_a_sum = (_OPERATOR.fullmatch(gap) and not is_a_remark) or written == "% of "
        if _EQUALS.fullmatch(gap):
            sides.append([right])
        elif is_a_sum or (_ALTERNATIVE.fullmatch(gap) and not _are_alike(left, right)):
            sides[-1].append(right)
        else:
            break
    lone = [side[0] for side in sides if len(side) == 1] or [_NO_NUMBER]
    # The first stands, as in "150 minutes = 2.5 hours", unless it is a sum itself, as in 10/3 or 5!.
    is_unfinished = lone[0].value is None or re.search("[/!]", text[lone[0].start : lone[0].end + 1])
    return lone[-1] if is_unfinished else lone[0]


def _are_alike(a: Numeral, b: Numeral) -> bool:
    """As in "1/2 or 0.5" and "50%, or 0.5"."""
    return a.value is not None and b.value in (a.value, a.value * 100, a.value / 100)


def _last(answer: str) -> Numeral:
    digit = _DIGIT.search(answer[::-1])
    if digit is None:
        return _NO_NUMBER
    end = len(answer) - digit.start()
    start = max(0, end - REACH)
    text = plain(answer[start : end + 40])
    *earlier, last = [item for item in numerals_in(text) if not _is_denied(item, text)] or [_NO_NUMBER]
    if start and last.start <= 24:  # it may have begun before the excerpt did
        return _NO_NUMBER
    follows_an_or = earlier and text[earlier[-1].end : last.start] == " or "
    return _NO_NUMBER if follows_an_or and not _are_alike(earlier[-1], last) else last


def _is_denied(numeral: Numeral, text: str) -> bool:
    """As the 5 of "6, not 5"."""
    return bool(_DENIED.search(text[max(0, numeral.start - 24) : numeral.start]))
