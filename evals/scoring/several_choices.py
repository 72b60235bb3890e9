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
    onward_from,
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
_ONLY_LETTERS = re.compile(r"\W*+[A-Z](?:(?:\W++|\W++and\W++)[A-Z])++\W*+")
_BOX = re.compile(r"\\boxed\{")
_LIST = re.compile(r"(?:[-*# ]*+\(?[A-Z][.):].*+\s*+)++")
_ADDS_ONE = re.compile(r"\b[A-Z]\W{0,3} (?:is|are) also (?:correct|right|true)")
_PRAISE = re.compile(
    r"\b[A-Z](?:\W{1,8}(?:and \W{0,3})?[A-Z])*+\W{0,3} (?:is|are) (?:both |all )?(?:correct|right|true)\b"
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
        endings = (*reversed(labelled_lines(answer).values()), lines[-1][-REACH:], lines[0][:REACH])
        first = _several(lines[0][:REACH]) if _ONLY_LETTERS.fullmatch(lines[0]) else None
        letters = _listed_alone(answer[: REACH + 1]) or first or _praised(answer[-REACH:])
        letters = letters or next(filter(None, map(_several, endings)), None)
    return None if letters == UNCLEAR else letters


def _several_marked(mark: Mark, answer: str) -> str | None:
    if mark.form is Form.BOX:  # each option may have a box of its own
        start = answer.rfind("\n", max(0, mark.position - REACH), mark.position) + 1
        line = answer[max(start, mark.position - REACH) : mark.position + REACH].partition("\n")[0]
        return _several(line if len(_BOX.findall(line)) > 1 else mark.text)
    below = onward_from(mark, answer)
    listed = _LIST.match(below)
    letters = _listed_alone(listed[0]) if listed else None
    return letters or (UNCLEAR if _ADDS_ONE.search(below) else _several(mark.text))


def _praised(text: str) -> str | None:
    """As in "A and C are correct. B is not.", on one line or on several."""
    claims = (_several(found[0]) for found in _PRAISE.finditer(text))
    letters = [letter for claim in claims if claim and claim != UNCLEAR for letter in claim.split(",")]
    return _in_order(letters) or None


def _listed_alone(text: str) -> str | None:
    """Options on lines of their own, with no verdict on any."""
    letters, lines = LISTED.findall(text), sum(bool(line.strip()) for line in text.split("\n"))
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
