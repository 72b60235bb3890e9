"""The options that a reply gives, where several are right together."""

import re
from collections.abc import Iterable

from evals.scoring.choices import DECISION, DOUBT, DRESS, LISTED, LONE_LETTER, UNCLEAR, UNDRESS, final_choice
from evals.scoring.marks import (
    REACH,
    Form,
    Mark,
    after_retraction,
    first_reading,
    labelled_lines,
    marks_and_cues,
)
from evals.scoring.stated import Stated
from evals.scoring.tongues import NOT, OR

_SEVERAL_DECIDED = re.compile(
    rf"{DECISION.pattern} | \b(?:answers|options|choices|statements|ones)\**+(?:\ are:?|:)", DECISION.flags
)
_REJECTS_THE_REST = re.compile(
    r"[,;]? \(?(?:but|while|whereas|because|since|as|not)\b|;(?! ?[A-Z]\W*+(?:$|;))|[。，](?![A-Z])"
)
_RUN_TOGETHER = re.compile(
    rf"{DRESS}*+(?:([A-Z]{{2,10}})|([a-z](?:(?:, ?| and |, and )[a-z])++)){UNDRESS}*+[.。]?{UNDRESS}*+\s*+"
)
_FOREIGN_HEDGE = re.compile(rf"{OR}|{NOT}")


def gives_choice(reply: Stated, expected: str) -> bool:
    read = final_choices if "," in expected else final_choice
    return read(reply.text, is_cut=reply.is_cut) == expected


def final_choices(answer: str, *, is_cut: bool = False) -> str | None:
    """The options that a reply gives together, as "A,C"."""
    answer = corrected if LONE_LETTER.search(corrected := after_retraction(answer)) else answer
    marks = marks_and_cues(answer, _SEVERAL_DECIDED, Form.STATEMENT)
    letters = first_reading(marks, lambda mark: _several_marked(mark, answer))
    if not (letters or is_cut):
        lines = answer.strip().split("\n")
        endings = (*reversed(labelled_lines(answer).values()), lines[-1][:REACH], lines[0][:REACH])
        letters = _listed_alone(answer[: REACH + 1]) or next(filter(None, map(_several, endings)), None)
    return None if letters == UNCLEAR else letters


def _several_marked(mark: Mark, answer: str) -> str | None:
    onward = answer[mark.position : mark.position + REACH]
    below = onward[onward.find(mark.text) :].lstrip(" *:\n").partition("\n\n")[0]
    return _listed_alone(below) or _several(mark.text)


def _listed_alone(text: str) -> str | None:
    """Options on lines of their own, with no verdict on any."""
    letters, lines = LISTED.findall(text), text.strip().count("\n") + 1
    return _in_order(letters) if 1 < len(letters) == lines and not DOUBT.search(text) else None


def _several(text: str) -> str | None:
    """As in "A and C", "AC", "(A) Oslo and (C) Bergen" or "Both A and C are correct"."""
    claim = _REJECTS_THE_REST.split(text, maxsplit=1)[0]
    if together := _RUN_TOGETHER.fullmatch(claim):
        return _in_order(together[1] or re.findall("[A-Z]", together[2].upper()))
    if not (letters := LONE_LETTER.findall(claim.replace("+", " "))):
        return None
    return UNCLEAR if DOUBT.search(claim) or _FOREIGN_HEDGE.search(claim) else _in_order(letters)


def _in_order(letters: Iterable[str]) -> str:
    return ",".join(sorted(set(letters)))
