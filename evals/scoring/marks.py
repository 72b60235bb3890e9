"""Finds where a reply marks its final answer: `\\boxed{…}`, `#### …`, "the answer is …" or "Answer: …"."""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

# Only so many places are looked at, and only this far after each, so that no reply is slow to read.
_MOST_PLACES = 200
REACH = 1200

_WORDS = ("answer", "antwort", "réponse", "respuesta", "resposta", "risposta", "ответ", "答案")
_CUES = {"\\boxed", "\\fbox", "####"} | {
    form(word) for word in _WORDS for form in (str, str.title, str.upper)
}
_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z])\s*+(\{)?")
_HEADING = re.compile(r"[\s*]*+\d++[.):]\**+ [^\n]++\n\s*+\S")  # Markdown's "#### 1. Find the cost"
_PHRASE = re.compile(
    rf"""(?:{"|".join(_WORDS)})
    (?:\ (?:to|for)\ (?:the|this|your)\ \w++ | \ here | \ choice | \ option)? [*_"\ ]*+
    (?: (?P<verb> (?:is|ist|est|es|é|è|lautet|(?:will|would|should|must)\ be)\b | [是为=] ) [*_\ ]*+ :?
        | [:：>] | (?P<heading> \n ) )""",
    re.VERBOSE | re.IGNORECASE,
)
_FINAL = re.compile(r"\b(?:final|correct)[ _]$|最终$", re.IGNORECASE)
_OWN_LINE = re.compile(r"(?:^|\n)[#* ]*+(?:final )?$", re.IGNORECASE)
_NOT_THE_REPLYS_OWN = re.compile(
    r"""(?: \b(?:if|whether|unless|suppose|assume|assuming)\ (?:that\ )?the\ (?:\w++\ )?
        | \b(?:wrong|incorrect|previous|earlier|initial|first|tempting|intuitive|naive|common|your)[ ]
        | </ )$""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_A_CONDITION = re.compile(r"\b(?:if|without|otherwise|had)\b[^.!?\n]*+$", re.IGNORECASE)
_SENTENCE = re.compile(r"""(?:[\s*_:$`]|\\[\[(])*+.*?(?=[.!?。][*"]*+(?:\s|$)|\n|</|$)""")


class Form(Enum):
    BOX = auto()  # holds the answer and nothing else
    STATEMENT = auto()
    LABEL = auto()  # a bare "Answer:", which may also introduce the working


@dataclass(frozen=True, slots=True)
class Mark:
    form: Form
    position: int
    text: str  # what the box holds, or the rest of the sentence


def marks_in(answer: str) -> Iterator[Mark]:
    """The last first, since a reply may correct itself."""
    places = heapq.merge(*(_places_of(cue, answer) for cue in _CUES), reverse=True)
    for position in islice(places, _MOST_PLACES):
        if mark := _mark_at(
            position, answer[max(0, position - 80) : position], answer[position : position + REACH]
        ):
            yield mark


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
        return Mark(Form.BOX, position, inside) if inside.strip() else None
    if text.startswith("####"):
        is_heading = (
            before.endswith("#") or _HEADING.match(text, 4) or re.match(r"####[ *]*+[^\W\d]{2}", text)
        )
        return None if is_heading else Mark(Form.STATEMENT, position, sentence_at(text, 4))
    phrase = _PHRASE.match(text)
    if (
        not phrase
        or _NOT_THE_REPLYS_OWN.search(before)
        or (phrase["heading"] and not _OWN_LINE.search(before))
    ):
        return None
    if phrase["verb"] == "would be" and _IN_A_CONDITION.search(before):
        return None
    form = Form.STATEMENT if phrase["verb"] or _FINAL.search(before) else Form.LABEL
    return Mark(form, position, sentence_at(text, phrase.end()))


def _up_to_the_closing_brace(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return sentence_at(text, 0)
