"""The number that a reply gives as its answer: the one that it marks, or else its last."""

import re
from decimal import Context, Decimal
from fractions import Fraction
from itertools import islice

from evals.scoring.marks import REACH, Form, Mark, after_retraction, first_reading, labelled_lines, marks_in
from evals.scoring.numerals import (
    CURRENCY,
    NO_NUMBER,
    Numeral,
    number_in_words,
    numerals_in,
    plain,
    spellings_of,
)
from evals.scoring.stated import Stated
from evals.scoring.sums import are_alike, result_of
from evals.scoring.tongues import NOT, OR, is_foreign

# A spreadsheet rounds to 15 digits. A program prints 16 or 17, and a subtraction can spoil the last three.
_NOISE_BY_DIGITS = {15: Fraction(5, 10**15), 16: Fraction(1, 10**13), 17: Fraction(1, 10**13)}
_MOST_ROUNDING = Fraction(1, 10**6)  # so that a cent in a trillion still counts
_MOST_IN_A_SENTENCE = 24
_RECENT = 300  # characters of working that are looked at before a mark
_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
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
_CIRCUMSTANCE = re.compile(  # as in "over 3 days" or "for the 16 glasses"
    r"\b(?:(?:over|after|within|during|across)(?: the)?|(?:for|in|of|among) (?:the|th[eo]se|all))"
    r"(?: remaining)? $"
)
_BOLD_RESULT = re.compile(  # not a heading, a term of a sum, or a step to something else
    rf"""\*\* (?:[-−\\(]|{CURRENCY})*+ \d (?![.)]\ ) [^*\n:]{{0,40}} \*\*
    (?![/^.,]?\d|\ ?[-+×x*/÷=]\ ) (?![^\n]*?\b(?:so|then|thus|therefore|leaving|but)\b)""",
    re.VERBOSE,
)
_ALONE = rf"[\s*$\\(-]*+{CURRENCY}?\ ?\d[\d.,]*+(?:\ ?[^\s\d=(]++){{0,2}}"
_BARE = re.compile(rf"{_ALONE}\W*+")
_ANSWER_THEN_MORE = re.compile(rf"{_ALONE}\ \(|[\s*]*+\d[\d.,]*+\ ?[^\W\d]{{1,5}}\ ?\d[\d.,]*+\W*+$")
_RESULT = re.compile(r"= ?(\S++)")
_MAYBE = "(?:maybe|perhaps|possibly)"
_OR = re.compile(rf"[*%个個, ]*+(?:{OR}(?: {_MAYBE})?|{_MAYBE})[* ]*+{CURRENCY}?")
_BETWEEN = re.compile(r"\bbetween \S++ and \W?$")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_UNANSWERABLE = re.compile(r"(?:it )?cannot be|no (?:real )?solution|undefined|not enough", re.IGNORECASE)
_DENIED = re.compile(
    rf"(?:\bnot|n't|cannot be|\binstead of|\b(?:rather|greater|less) than|\b(?!no){NOT}|\bno es)"
    rf" [*-]*+{CURRENCY}?$|~~$|不是$"
)


def gives_number(reply: Stated, expected: str) -> bool:
    readings = (final_number(text, is_cut=reply.is_cut) for text in spellings_of(reply.text))
    return any(given is not None and is_close(given, expected) for given in readings)


def is_close(given: Fraction, expected: str) -> bool:
    """`expected` is a number as it is stored, with any tolerance."""
    written, _, margin = expected.replace(",", "").partition(" ± ")
    number = Fraction(Decimal(written))
    allowed = Fraction(Decimal(margin.removesuffix("%") or 0)) * (abs(number) / 100 if "%" in margin else 1)
    excess = abs(given - number) - allowed
    return excess <= min(abs(number) * max(_noise_in(given), _noise_in(number)), _MOST_ROUNDING)


def _noise_in(number: Fraction) -> Fraction:
    """The share of it that may be a double's rounding, going by how many digits it has."""
    digits = Context(prec=18).divide(number.numerator, number.denominator).normalize().as_tuple().digits
    return _NOISE_BY_DIGITS.get(len(digits), Fraction(0)) if number.denominator > 1 else Fraction(0)


def final_number(answer: str, *, is_cut: bool = False) -> Fraction | None:
    if _DIGIT.search(corrected := after_retraction(answer)):
        answer = corrected
    return (marked_number(answer) or (NO_NUMBER if is_cut else _unmarked(answer))).value


def marked_number(answer: str) -> Numeral | None:
    return first_reading(marks_in(answer), lambda mark: _marked(mark, answer)) or _labelled(answer)


def _labelled(answer: str) -> Numeral | None:
    """As in "Jawaban: 72". On the first line, a label may also give a term of the working that follows."""
    if not ((values := labelled_lines(answer)) and is_foreign(answer)):
        return None
    if (last := _ANSWER_THEN_MORE.match(values.get(-1, ""))) and len(values) == 1:
        text = "=" + plain(last.string)
        return result_of(text, numerals) if (numerals := _asserted(text)) else None
    bare = [number for number, value in values.items() if _BARE.fullmatch(plain(value))]
    if bare != [0]:
        return None
    first, result = _last(values[0]), _RESULT.findall(answer[-REACH:])
    return first if not result or _last(result[-1]).value == first.value else None


def _marked(mark: Mark, answer: str) -> Numeral | None:
    """None if the mark turns out to introduce no number. A numeral with no value is an answer that fails."""
    text = "=" + plain(mark.text)  # after which a minus is a sign, even with a space
    numerals = _asserted(text)
    if mark.form is Form.BOX and _FORMULA.search(text.rpartition("=")[2]):
        return NO_NUMBER
    if not numerals:
        words = text.lstrip(" \n=*_$\"':")
        is_an_answer = mark.form is Form.BOX or _UNANSWERABLE.match(words)
        return number_in_words(words) or (NO_NUMBER if is_an_answer else None)
    first, working = numerals[0], answer[max(0, mark.position - _RECENT) : mark.position]
    following = answer[mark.position : mark.position + REACH].partition(mark.text)[2]
    is_direct = _LEAD_IN.fullmatch(text, 0, first.start)
    is_bold = len(_in_bold(numerals, text)) == 1
    if mark.form is Form.LABEL and "=" not in working:
        # With no working before it, "Answer:" may only be where the working begins.
        is_brief = is_direct and _FEW_WORDS.match(text, first.end)
        is_all = len(numerals) > 1 == len(_subjects(numerals, text)) and not _DIGIT.search(following)
        if "=" in text[1:] or not (is_brief or is_bold or is_all):
            return None
    if is_direct:
        return result_of(text, numerals)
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
    restated = [item for item in numerals if reached and item.value == reached]
    return (restated or _subjects(numerals, sentence) or numerals)[-1]


def _subjects(numerals: list[Numeral], sentence: str) -> list[Numeral]:
    return [item for item in numerals if not _CIRCUMSTANCE.search(sentence[: item.start][-30:])]


def _in_bold(numerals: list[Numeral], sentence: str) -> list[Numeral]:
    return [item for item in numerals if sentence.count("**", item.start) % 2]


def _unmarked(answer: str) -> Numeral:
    """The last number, unless bold type or the working singles out another of its sentence."""
    *earlier, sentence = list(filter(_DIGIT.search, _SENTENCE_END.split(answer[-REACH:]))) or [""]
    if len(sentence) > _RECENT:
        return _last(answer)
    if bold := _bold_result(sentence):
        return bold
    opens_with_it = earlier and len(answer) <= REACH and answer.count("**") == 2 and "=" not in answer
    if opens_with_it and (bold := _bold_result(earlier[0])):
        return bold
    if earlier and "=" in earlier[-1] and "=" not in sentence:
        subjects = _subjects(_asserted(text := plain(sentence)), text)
        if len(subjects) == 1 and subjects[0].value == _last(earlier[-1]).value:
            return subjects[0]
    return _last(answer)


def _bold_result(sentence: str) -> Numeral | None:
    if not _BOLD_RESULT.search(sentence):
        return None
    bold = _in_bold(_asserted(text := plain(sentence)), text)
    return bold[0] if len(bold) == 1 else None


def _asserted(text: str) -> list[Numeral]:
    return [item for item in islice(numerals_in(text), _MOST_IN_A_SENTENCE) if not _is_denied(item, text)]


def _last(answer: str) -> Numeral:
    digit = _DIGIT.search(answer[::-1])
    if digit is None:
        return NO_NUMBER
    end = len(answer) - digit.start()
    start = max(0, end - REACH)
    text = plain(answer[start : end + 40])
    *earlier, last = [item for item in numerals_in(text) if not _is_denied(item, text)] or [NO_NUMBER]
    if start and last.start <= 24:  # it may have begun before the excerpt did
        return NO_NUMBER
    follows_an_or = earlier and (
        _OR.fullmatch(text, earlier[-1].end, last.start) or _BETWEEN.search(text[: last.start][-40:])
    )
    return NO_NUMBER if follows_an_or and not are_alike(earlier[-1], last) else last


def _is_denied(numeral: Numeral, text: str) -> bool:
    """As the 5 of "6, not 5"."""
    return bool(_DENIED.search(text[max(0, numeral.start - 24) : numeral.start]))
