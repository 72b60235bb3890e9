"""Finds where a reply has answered, and goes on to invent the next question."""

import re
from itertools import islice

from evals.scoring.marks import Form, marks_in

_MOST_QUESTIONS = 8
_MOST_LINES = 400
_SEEN = 600  # characters on either side of a place that decide whether a question begins there
_NAMED = re.compile(
    r"""\n [#*>\[\ ]{0,8}+ (?: (?:Next\ [Qq]uestion|Q|Question|QUESTION|Human|User|USER|问题)
        | (?P<is_ambiguous>Problem|Exercise|Input|Example|Task) )
    (?P<number>\ ?\#?\d{1,3})? [*\]]*+ (?: \ ?[:：] | (?<=\d)[.)] | (?<=\]) | (?=\n) )
    | <\|(?:im_start\|>user|user\|>|endoftext\|>)""",
    re.VERBOSE,
)
_ASKS_OR_IS_ANSWERED = re.compile(r"[?？]|\n\W*+(?:A|Answer|Solution|Output)\W{0,2}:")
_LEADS_IN = re.compile(
    r"""[:!：]\W*+$ | ^\s*+(?:[-*#•=]|\d+[.)]\ ) | ^[^.]{1,30}:\
    | \b(?i:let|sure|okay|need|solve|given|steps?)\b""",
    re.VERBOSE,
)
# A line that is only an answer, in any language: "Jawaban: B".
_ANSWER_LINE = re.compile(r"^([^\d\n:：]{1,30}[:：]|The answer is)[^\n?？]{1,60}\n", re.MULTILINE)
_TALKS_TO_ITSELF = re.compile(
    r"\b(?:I|we|us|wait|but|hmm|let|check|verify|really|sure|right|correct|why|that|this|it)\b", re.IGNORECASE
)


def before_next_question(reply: str) -> str | None:
    """None if the reply invents no question, or has not answered by then."""
    places = list(filter(None, (_named_question(reply), _question_between_answers(reply))))
    return reply[: min(places)] if places else None


def _named_question(reply: str) -> int | None:
    """As in "Question: …". A reply may also restate the question so, or break it into smaller ones."""
    has_asked = bool(_NAMED.match("\n" + reply[:_SEEN].lstrip()))
    for found in islice(_NAMED.finditer(reply), _MOST_QUESTIONS):
        if found["is_ambiguous"] and not _ASKS_OR_IS_ANSWERED.search(reply, found.end(), found.end() + _SEEN):
            continue
        first = reply[: found.start()].rstrip()
        form, last_form = _last_form(first), _last_form(reply[found.start() :])
        if has_asked:
            has_answered = form is not None and last_form in (form, None) and not found["number"]
        elif form is None:
            has_answered = bool(first) and not _LEADS_IN.search(first[-_SEEN:].rpartition("\n")[2])
        else:
            has_answered = form is not Form.LABEL or last_form not in (Form.FINAL, Form.BOX)
        if has_answered:
            return found.start()
        has_asked = True
    return None


def _question_between_answers(reply: str) -> int | None:
    """A question with no name, between two answers that have one label."""
    lines = list(islice(_ANSWER_LINE.finditer(reply[: _MOST_LINES * _SEEN] + "\n"), _MOST_LINES))
    for place, line in enumerate(lines):
        opening = reply[line.end() : line.end() + _SEEN].lstrip().partition("\n")[0]
        is_a_question = opening.rstrip("* ").endswith(("?", "？", "؟")) and not _TALKS_TO_ITSELF.search(
            opening
        )
        if is_a_question and any(later[1] == line[1] for later in lines[place + 1 :]):
            # A reply that has asked before is answering questions of its own, one by one.
            return None if re.search("[?？؟]", reply[: line.start()]) else line.end()
    return None


def _last_form(text: str) -> Form | None:
    return next((mark.form for mark in marks_in(text) if mark.text.strip()), None)
