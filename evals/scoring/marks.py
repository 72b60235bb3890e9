"""Finds where a reply marks its final answer: `\\boxed{…}`, `#### …`, "the answer is …" or "Answer: …"."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import TypeVar

from evals.scoring.answers import BOX_TOKENS
from evals.scoring.tongues import WRONG

_Reading = TypeVar("_Reading")

# These bound the work on one reply, so that none is slow to read.
_MOST_PLACES = 200
_MOST_MARKS = 16
REACH = 1200  # characters after a mark
BUDGET = 3 * REACH  # characters in all of a reply's marks

_WORDS: tuple[str, ...] = ("answer", "antwort", "réponse", "respuesta", "resposta", "risposta", "ответ")
_WORDS += ("答案", "答え", "正解", "정답")
_BOX_TOKEN = BOX_TOKENS[0]
_CUES = {"\\boxed", "\\fbox", "####", _BOX_TOKEN} | {
    form(word) for word in _WORDS for form in (str, str.title, str.upper)
}
_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z])\s*+(\{)?")
_OTHER_BOX = re.compile(r"\\boxed\{(.+)\}[\s$\\)(]*+(?:or|and)[\s$\\)(]*+$")
_PHRASE = re.compile(
    rf"""(?:{"|".join(_WORDS)})
    (?: \ (?:to|for)\ (?: (?:the|this|your)\ [\w-]++(?:\ question)? | [-+×x*/÷^()\d\ ]{{1,40}}(?<!\ ) )
        | \ (?:here|choice|option|corr?e\w++|finale?) )?
    (?: ,?\ (?:therefore|then),? )? [*_"\ ]*+
    (?: (?P<verb> (?: is|ist|est|es|é|è|lautet | (?:will|would|should|must|(?:has|seems|appears)\ to)
                (?:\ therefore)?\ be )\b | [是为选は은=] ) [*_\ ]*+ :?
        | [:：>] | [-–—](?=\ ) | (?P<heading> \n ) )""",
    re.VERBOSE | re.IGNORECASE,
)
_LABELLED = re.compile(r"[\s#*>_]*+(?P<label>[^\W\d][^\d:：.?!]{1,40})[:：][*_]*+(?P<value>.++)")
_REJECTS = re.compile(rf"{WRONG}|\b(?:not|eliminat|ruled|exclud|previous|worst|example)", re.IGNORECASE)
_ANSWER_THEN_EXPLANATION = re.compile(
    r"\s*+(.{1,30})\n[\s#*]*+(?:Explanation|Reasoning|Because|This is because|Here['’]s (?:how|why))\b"
)
_SENTENCE = re.compile(
    r"""(?:[\s*_:$`]|\\[\[(])*+ .*?
    (?= (?<!Rs)(?<!approx)[.!?](?!\ =)(?<![A-Z]\.(?=\ [a-z]))[*"]*+(?:\s|$) | [。\n] | </ | $ )""",
    re.VERBOSE,
)

# Markdown's headings also begin with ####.
_HEADING = re.compile(
    r"""[^\w\\\n]*+ (?: (?!USD|EUR|GBP|INR|Rs) (?:[^\W\d]{2}|[^\W\d\x00-\x7f])             # Step 1
        | (?:\d++|[A-Za-z]) (?:[.):]|st|nd|rd|th|\ [-–—]|\ufe0f?\u20e3) \**+\ [^\n]++\n\s*+\S )  # 1. Add
    """,
    re.VERBOSE,
)
_LIST = re.compile(r"[\s*#>(-]*+(?:1[.)].++\n[\s*#>(-]*+2[.)]|A[.):].++\n[\s*#>(-]*+B[.):])")

# What stands before the word "answer" says whose it is.
_FINAL = re.compile(r"\b(?:final|correct)[ _]$|最终$", re.IGNORECASE)
_OWN_LINE = re.compile(r"(?:^|\n)[^\w\n]*+(?:final )?$", re.IGNORECASE)
_OWN = re.compile(
    r"""(?: ^ | [^\w\ ]\ *+ | \d\ | \b(?:the|my|our|so|thus|therefore|hence|and)[ ] )
    (?: (?: final | correct | right | best | exact | numerical | actual | real | closest | required | short
        | only | most\ \w++ ) [\ _] )*+ $""",
    re.VERBOSE | re.IGNORECASE,
)
_ANOTHERS = re.compile(
    r"""(?: \b(?:if|whether|unless|suppose|assume|assuming|thought|not\ sure)\ (?:that\ )?the\ (?:\w++\ )?
        | (?:\b(?:might|may|people|some|many|not)|n['’]t)\ (?:think|say|guess|believe)\ (?:that\ )?the[ ]
        | \b(?:wrong|incorrect|previous|earlier|initial|first|tempting|intuitive|naive|common|your)[ ]
        | </ )$""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_A_CONDITION = re.compile(r"\b(?:if|without|otherwise|had)\b[^.!?\n]*+$", re.IGNORECASE)
_IN_A_CHECK = re.compile(
    r"\b(?:verify|check|confirm|test|explain|get|find)\w*+ (?:the|our|my) $", re.IGNORECASE
)

_RETRACTION = re.compile(
    r"""(?=[wnhaocsWNHAOCS]) \b (?: no,?\ wait | wait\W{1,3}(?:no|actually)\b(?=\W{2}|\ [A-Z\d]) | correction:
        | (?:wait|hmm|actually|oops|sorry)\b [^.!?\n]{0,25}? \b
          (?: (?:that|this)(?:['’]s|\ is|\ was)\ (?:wrong|incorrect|not\ (?:right|correct))
            | I\ made\ an?\ (?:mistake|error) ) )""",
    re.VERBOSE | re.IGNORECASE,
)


class Form(Enum):
    BOX = auto()  # holds the answer and nothing else
    FINAL = auto()  # "Final answer:", which a whole sentence may follow
    STATEMENT = auto()  # "the answer is"
    LABEL = auto()  # a bare "Answer:", which may also introduce the working


@dataclass(frozen=True, slots=True)
class Mark:
    form: Form
    position: int
    text: str  # what the box holds, or the rest of the sentence
    is_aside: bool = False  # as in "If you meant 6 + 7, the answer is" or "the second best answer is"


def marks_in(answer: str) -> Iterator[Mark]:
    """The last first, since a reply may correct itself."""
    places = heapq.merge(*(_places_of(cue, answer) for cue in _CUES), reverse=True)
    for position in islice(places, _MOST_PLACES):
        if mark := _mark_at(
            position, answer[max(0, position - 80) : position], answer[position : position + REACH]
        ):
            yield mark
    if opening := _ANSWER_THEN_EXPLANATION.match(answer[:REACH]):
        yield Mark(Form.LABEL, 0, opening[1])


def marks_and_cues(answer: str, cue: re.Pattern[str], form: Form) -> Iterator[Mark]:
    """As `marks_in`, with one more mark of this `form` for each match of `cue` near the end."""
    matches = reversed(list(cue.finditer(answer, max(0, len(answer) - REACH))))
    cued = (Mark(form, found.start(), sentence_at(answer, found.end())) for found in matches)
    return heapq.merge(marks_in(answer), cued, key=lambda mark: mark.position, reverse=True)


def onward_from(mark: Mark, answer: str) -> str:
    """The mark's text and what follows it, since an answer may go on past the end of a sentence."""
    onward = answer[mark.position : mark.position + REACH]
    return onward[onward.find(mark.text) :].lstrip(" *:\n")


def labelled_lines(answer: str) -> dict[int, str]:
    """What follows the label, in any language, of each line such as "Jawaban: B", by the line's number.

    The first line is 0 and the last is -1. Of a long reply, only the two ends are read.
    """
    lines = [line for line in f"{answer[:REACH]}\n{answer[REACH:][-REACH:]}".splitlines() if line.strip()]
    return {
        -1 if number == len(lines) - 1 else number: found["value"].strip()
        for number, line in enumerate(lines)
        if (found := _LABELLED.match(line)) and not _REJECTS.search(found["label"])
    }


def first_reading(marks: Iterable[Mark], read: Callable[[Mark], _Reading | None]) -> _Reading | None:
    """Of the first mark that `read` can make sense of. An aside counts only if nothing else does."""
    aside, left = None, BUDGET
    for mark in islice(marks, _MOST_MARKS):
        if (left := left - len(mark.text)) < 0:
            break
        reading = read(mark)
        if reading and not mark.is_aside:
            return reading
        aside = aside or reading
    return aside


def after_retraction(answer: str) -> str:
    """What follows the last "Wait, that's wrong" or the like near the end; nothing if there is none."""
    ends = [found.end() for found in _RETRACTION.finditer(answer, max(0, len(answer) - REACH))]
    return answer[ends[-1] :] if ends else ""


def sentence_at(text: str, start: int) -> str:
    found = _SENTENCE.match(text, start)
    return found[0] if found else ""


def _places_of(cue: str, answer: str) -> Iterator[int]:
    position = len(answer)
    while (position := answer.rfind(cue, 0, position)) >= 0:
        yield position


def _mark_at(position: int, before: str, text: str) -> Mark | None:
    if box := _BOX.match(text):
        inside = _up_to_the_closing_brace(text[box.end() :]) if box[1] else sentence_at(text, box.end())
        if other := _OTHER_BOX.search(before):
            inside = f"{other[1]} or {inside}"
        return Mark(Form.BOX, position, inside) if inside.strip() else None
    if text.startswith(_BOX_TOKEN):
        return Mark(Form.BOX, position, text.removeprefix(_BOX_TOKEN).partition("<|")[0])
    if text.startswith("####"):
        is_heading = before.endswith("#") or _HEADING.match(text, 4)
        return None if is_heading else Mark(Form.STATEMENT, position, sentence_at(text, 4))
    phrase = _PHRASE.match(text)
    return _phrase_mark(position, before, phrase) if phrase else None


def _phrase_mark(position: int, before: str, phrase: re.Match[str]) -> Mark | None:
    is_conditional = bool(phrase["verb"] and _IN_A_CONDITION.search(before))
    is_own = not phrase[0].lower().startswith("answer") or _OWN.search(before)
    if (
        _ANOTHERS.search(before)
        or _LIST.match(phrase.string, phrase.end())
        or (phrase["heading"] and not _OWN_LINE.search(before))
        or (is_conditional and phrase["verb"] == "would be")
        or (not phrase["verb"] and _IN_A_CHECK.search(before))
    ):
        return None
    form = Form.FINAL if _FINAL.search(before) else Form.STATEMENT if phrase["verb"] else Form.LABEL
    sentence = sentence_at(phrase.string, phrase.end())
    if form is Form.LABEL and not is_own and sentence.lstrip(" *").startswith("\n"):
        return None  # "Let us look at each answer:"
    return Mark(form, position, sentence, is_aside=form is not Form.FINAL and (is_conditional or not is_own))


def _up_to_the_closing_brace(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return sentence_at(text, 0)
