"""What the numerals at the start of an answer come to, going by the signs and words between them."""

import re
from itertools import pairwise

from evals.scoring.numerals import CURRENCY, NO_NUMBER, Numeral
from evals.scoring.tongues import OR

# What can stand between two numerals, once spaces, stars and the signs of money are taken out.
_PADDING = re.compile(rf"(?:\s|\*\*|%|{CURRENCY})++")
_UNIT = r"(?: ?/?[A-Za-z]++){0,3}?"
_EQUALS = re.compile(rf"{_UNIT}[ !)]*+(?:=|,? ?(?:which|that) (?:is|equals|gives)|equals)[ (-]*+")
_OPERATOR = re.compile(
    rf"{_UNIT}[ )]*+(?:[-+×*/÷]|\b(?:x|times|plus|minus|(?:divided|multiplied) by))[ (]*+|\)?\("
)
_ALTERNATIVE = re.compile(r"[ )]*+(?:,|,? ?(?:or|to)(?: maybe| possibly| perhaps)?|and|[a-z]++ or)[ (-]*+")
_OR = re.compile(rf"[、~～]|(?:\w{{1,20}},? ?|[,(] ?)?{OR}(?: \w{{1,10}})?")
# In a language that is not known, one short word between two numbers that end a sentence offers a choice.
_LINK = re.compile(
    r"(?!(?:of|in|per|for|on|at|by|is|as|from|over|not|but|vs|than|sur|von|de)$)[^\W\dA-Z]{1,5}"
)


def result_of(text: str, numerals: list[Numeral]) -> Numeral:
    """Of "7", "3 + 4 = 7" or "7 = 3 + 4". A sum that is not worked out has none, nor has "7 or 8"."""
    sides = [[numerals[0]]]
    for left, right in pairwise(numerals):
        written = text[left.end : right.start]
        gap = _PADDING.sub(" ", written).strip()
        is_a_remark = gap == "(" and written != "("  # as in "2 (3 ways)", unlike "2(3)"
        is_a_sum = (_OPERATOR.fullmatch(gap) and not is_a_remark) or written == "% of "
        if _EQUALS.fullmatch(gap):
            sides.append([right])
        elif is_a_sum or (_offers_a_choice(gap, text[right.end :]) and not are_alike(left, right)):
            sides[-1].append(right)
        else:
            break
    lone = [side[0] for side in sides if len(side) == 1] or [NO_NUMBER]
    # The first stands, as in "150 minutes = 2.5 hours", unless it is a sum itself, as in 10/3 or 5!.
    is_unfinished = lone[0].value is None or re.search("[/!]", text[lone[0].start : lone[0].end + 1])
    return lone[-1] if is_unfinished else lone[0]


def _offers_a_choice(gap: str, after: str) -> bool:
    is_the_end = not any(map(str.isalnum, after))
    return bool(_ALTERNATIVE.fullmatch(gap) or _OR.fullmatch(gap) or (is_the_end and _LINK.fullmatch(gap)))


def are_alike(a: Numeral, b: Numeral) -> bool:
    """As in "1/2 or 0.5" and "50%, or 0.5"."""
    return a.value is not None and b.value in (a.value, a.value * 100, a.value / 100)
