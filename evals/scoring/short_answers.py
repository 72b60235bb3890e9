"""Whether a reply gives a short answer in whatever sentence, as a person would mark it."""

import re
from fractions import Fraction
from itertools import islice, pairwise

from evals.scoring.choices import final_choice
from evals.scoring.final_answers import final_verdict, is_one_of_two
from evals.scoring.likeness import as_read
from evals.scoring.marks import REACH, Form, after_retraction, marks_in, onward_from
from evals.scoring.mentions import is_asserted, is_named
from evals.scoring.numbers import gives_number, is_close, marked_number
from evals.scoring.numerals import numerals_in, plain, spellings_of, with_digits
from evals.scoring.stated import Stated
from evals.scoring.sums import are_alike
from evals.scoring.values import NUMBER

_MOST_MARKS = 4
_SENTENCE_END = re.compile(r"(?<!\d)[.!?](?=\s)|(?<=\d)\.(?= [A-Z])|[\n。]")
_WORKING = re.compile(r"\d ?[-+×x*/÷] ?\$?\d[^\n=]{0,40}=|(?:^|[.\n] ?)(?:Therefore|Thus|Hence)\b")
_OPENS_WITH_IT = re.compile(r"\W*+(?!1\. )\d[\d,]*+(?:\**+\.(?: [A-Z]|\n)|\*\*\n)")  # and no list
_ITEM_NUMBER = re.compile(r"^\W*+\d{1,2}[.)] (?=\D)|\[\^?\d{1,2}\^?\]", re.MULTILINE)  # or a citation
_NO_NUMBER = re.compile(
    r"\b(?:no|the|this|that|which|each|any)[ -]one\b|\bone(?= of\b| (?:can|might|must)\b)", re.IGNORECASE
)
_YES, _NO = ("yes", "true"), ("no", "false")
_SAYS_YES_OR_NO = re.compile(
    r"\W*+(?:(?P<no>Nope|Absolutely not|Not at all)|Yep|Yeah|Correct|Indeed|Absolutely)\**+[.,!]"
)
_HELPING_VERB = r"(?:is|are|was|were|do|does|did|can|will|has|have)"
_YES_OR_NO_QUESTION = re.compile(rf"(?:^|(?<=[.:\n] )|(?<=\n)){_HELPING_VERB} [^.?\n]++\?", re.IGNORECASE)
_NO_CONTENT = re.compile(rf"\b(?:{_HELPING_VERB}|ca|wo|the|an?|indeed|definitely|certainly|actually)\b")
_DENIAL = re.compile(r"(?:n't|(?:\b|(?<=can))not)\b", re.IGNORECASE)
_NAMES_ONE = re.compile(r"\W*+(?:(?:the|an?|\w++ly) )*+(?:[A-Z\d]|\w++(?:,| because))")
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
        return expected.strip(".").lower() in _yes_or_no_in_other_words(reply) if verdict is None else verdict
    if letter := re.fullmatch(r"\(?([A-Za-z])\)?", expected):
        given = final_choice(reply.text, is_cut=reply.is_cut)
        return None if given is None else given == letter[1].upper()
    return None


def _yes_or_no_in_other_words(reply: Stated) -> tuple[str, ...]:
    """As "Nope", or the question's own words: "The sun is a star" for "Is the sun a star?"."""
    if word := _SAYS_YES_OR_NO.match(reply.text):
        return () if reply.is_cut else _NO if word["no"] else _YES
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
    return _NO if _DENIAL.search(clause) else _YES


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
    opens_with_it = _OPENS_WITH_IT.match(text)
    text = with_digits(_NO_NUMBER.sub("", text if opens_with_it else _ITEM_NUMBER.sub("", text)))
    given = {numeral.value for numeral in numerals_in(plain(with_digits(reply.question[-REACH:])))}
    step = -1 if not opens_with_it and (len(given) > 1 or _WORKING.search(text)) else 1
    for spelling in spellings_of(text):
        sentences = [part for part in map(plain, _SENTENCE_END.split(spelling)) if re.search(r"\d", part)]
        # The first that adds a number to the question's.
        adding = (part for part in sentences[::step] if any(n.value not in given for n in numerals_in(part)))
        if _asserts(next(adding, "".join(sentences[::step][:1])), given, expected):
            return True
    return False


def _asserts(sentence: str, given: set[Fraction | None], expected: str) -> bool:
    if "=" in sentence:
        return gives_number(Stated(sentence), expected)
    numerals = list(numerals_in(sentence))
    ranges = [
        pair
        for pair in pairwise(numerals)
        if _RANGE.fullmatch(sentence, pair[0].end, pair[1].start) and not are_alike(*pair)
    ]
    return any(
        numeral.value is not None
        and not any(numeral in pair for pair in ranges)
        and is_close(numeral.value, expected)
        and is_asserted(sentence, numeral.start, numeral.end)
        for numeral in [numeral for numeral in numerals if numeral.value not in given] or numerals
    )


def _gives_a_name(reply: Stated, names: list[str]) -> bool:
    """A marked answer decides. Otherwise the name may stand anywhere."""
    text = corrected if len((corrected := after_retraction(reply.text)).split()) > 1 else reply.text
    for mark in islice((mark for mark in marks_in(text) if not mark.is_aside), _MOST_MARKS):
        line = onward_from(mark, text).partition("\n")[0]
        is_brief = mark.form is Form.BOX or len(mark.text.split()) <= 3
        # After a bare label, a cut reply may only have begun its working.
        if reply.is_cut and mark.form is Form.LABEL and not is_brief:
            continue
        if is_named(mark.text if mark.form is Form.BOX else line, names, reply.question):
            return True
        if (is_brief and not line.startswith("not ")) or (
            mark.form is not Form.LABEL and _NAMES_ONE.match(line)
        ):
            return False
    return not reply.is_cut and is_named(text, names, reply.question)
