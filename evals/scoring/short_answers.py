"""Whether a reply gives a short answer in whatever sentence, as a person would mark it."""

import re
from fractions import Fraction
from itertools import islice, pairwise

from evals.scoring.choices import final_choice
from evals.scoring.final_answers import final_verdict, is_one_of_two
from evals.scoring.likeness import as_read
from evals.scoring.marks import REACH, Form, after_retraction, marks_in
from evals.scoring.mentions import is_asserted, is_named
from evals.scoring.numbers import gives_number, is_close, marked_number
from evals.scoring.numerals import numerals_in, plain, spellings_of, with_digits
from evals.scoring.stated import Stated
from evals.scoring.sums import are_alike
from evals.scoring.values import NUMBER

_MOST_MARKS = 4
_SENTENCE_END = re.compile(r"(?<!\d)[.!?](?=\s)|(?<=\d)\.(?= [A-Z])|[\n。]")
_CONCLUDES = re.compile(
    r"=|\b(?:so|therefore|thus|hence|total|altogether|leaves|leaving|left|gives)\b", re.IGNORECASE
)
_WORKS_OUT = re.compile(r"=|\b(?:so|therefore|thus|hence|makes?|leaves|leaving|gives|plus|minus|times)\b")
_ITEM_NUMBER = re.compile(r"^\W*+\d{1,2}[.)] (?=\D)|\[\^?\d{1,2}\^?\]", re.MULTILINE)  # or a citation
_NO_NUMBER = re.compile(
    r"\b(?:no|the|this|that|which|each|any)[ -]one\b|\bone(?= of\b| (?:can|might|must)\b)", re.IGNORECASE
)
_HELPING_VERB = r"(?:is|are|was|were|do|does|did|can|will|has|have)"
_YES_OR_NO_QUESTION = re.compile(rf"(?:^|(?<=[.:\n] )|(?<=\n)){_HELPING_VERB} [^.?\n]++\?", re.IGNORECASE)
_NO_CONTENT = re.compile(rf"\b(?:{_HELPING_VERB}|ca|wo|the|an?|indeed|definitely|certainly|actually)\b")
_DENIAL = re.compile(r"(?:n't|(?:\b|(?<=can))not)\b", re.IGNORECASE)
_RANGE = re.compile(r" ?(?:-|to|and) ?")


def gives_answer(reply: Stated, accepted: str | tuple[str, ...]) -> bool:
    texts = (accepted,) if isinstance(accepted, str) else accepted
    names = []
    for text in texts:
        if (verdict := _verdict_by_form(reply, text)) is None:
            names.append(text)
        elif verdict:
            return True
    return bool(names) and _gives_a_name(reply, names)


def _verdict_by_form(reply: Stated, expected: str) -> bool | None:
    """For a number, a yes or no, an option's letter, or signs. None for any other answer."""
    if (number := _as_number(expected)) is not None:
        return _gives_number(reply, number)
    if is_one_of_two(expected) or not any(map(str.isalnum, expected)):
        verdict = final_verdict(reply, expected)
        return expected.strip(".").lower() in _yes_or_no_by_echo(reply) if verdict is None else verdict
    if letter := re.fullmatch(r"\(?([A-Za-z])\)?", expected):
        given = final_choice(reply.text, is_cut=reply.is_cut)
        return None if given is None else given == letter[1].upper()
    return None


def _yes_or_no_by_echo(reply: Stated) -> tuple[str, ...]:
    """As "The sun is a star" answers "Is the sun a star?". Only the question's own words count."""
    asked = _YES_OR_NO_QUESTION.search(reply.question[-REACH:])
    clause = re.split(r"[.,;:!\n]| because ", as_read(reply.text[:REACH]).strip(), maxsplit=1)[0]
    if not asked or reply.is_cut or "?" in clause:
        return ()
    question, said = (
        [word.removesuffix("s") for word in re.findall(r"\w+", _NO_CONTENT.sub("", text.lower()))]
        for text in (asked[0], _DENIAL.sub(" ", clause))
    )
    if question != said:
        return ()
    return ("no", "false") if _DENIAL.search(clause) else ("yes", "true")


def _as_number(expected: str) -> str | None:
    if re.match(r"0\d", expected):  # a code, such as 007
        return None
    try:
        return str(NUMBER.read(with_digits(expected)))
    except ValueError:
        return None


def _gives_number(reply: Stated, expected: str) -> bool:
    """A reply that works a sum out ends with its number. One that states a fact begins with it."""
    if reply.is_cut or marked_number(reply.text) or after_retraction(reply.text):
        return gives_number(reply, expected)
    text = reply.text if len(reply.text) <= 2 * REACH else f"{reply.text[:REACH]}\n{reply.text[-REACH:]}"
    text = with_digits(_NO_NUMBER.sub("", _ITEM_NUMBER.sub("", text)))
    given = {numeral.value for numeral in numerals_in(plain(with_digits(reply.question[-REACH:])))}
    for spelling in spellings_of(text):
        sentences = [part for part in map(plain, _SENTENCE_END.split(spelling)) if re.search(r"\d", part)]
        if "=" in spelling or any(map(_CONCLUDES.search, sentences[1:])):
            sentences.reverse()
        if _first_new_number(sentences, given, expected):
            return True
    return False


def _first_new_number(sentences: list[str], given: set[Fraction | None], expected: str) -> bool:
    """Whether the first of these sentences that adds a number to the question's asserts the expected one."""
    for sentence in sentences:
        numerals = list(numerals_in(sentence))
        new = [numeral for numeral in numerals if numeral.value not in given]
        if not new and sentence is not sentences[-1]:
            continue
        in_ranges = [
            end
            for pair in pairwise(numerals)
            if _RANGE.fullmatch(sentence, pair[0].end, pair[1].start) and not are_alike(*pair)
            for end in pair
        ]
        if _WORKS_OUT.search(sentence, numerals[0].end if numerals else 0):
            return gives_number(Stated(sentence), expected)
        return any(
            numeral.value is not None
            and numeral not in in_ranges
            and is_close(numeral.value, expected)
            and is_asserted(sentence, numeral.start, numeral.end)
            for numeral in new or numerals
        )
    return False


def _gives_a_name(reply: Stated, names: list[str]) -> bool:
    """A marked answer decides. Otherwise the name may stand anywhere."""
    text = corrected if len((corrected := after_retraction(reply.text)).split()) > 1 else reply.text
    for mark in islice((mark for mark in marks_in(text) if not mark.is_aside), _MOST_MARKS):
        onward = text[mark.position : mark.position + REACH]
        line = onward[onward.find(mark.text) :].lstrip(" *:\n").partition("\n")[0]
        if is_named(mark.text if mark.form is Form.BOX else line, names, reply.question):
            return True
        if mark.form is not Form.LABEL or len(line.split()) <= 3:
            return False
    return not reply.is_cut and is_named(text, names, reply.question)
