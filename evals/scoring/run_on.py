"""Finds where a reply has answered, and goes on to invent the next question."""

import re
from itertools import islice

from evals.scoring.marks import Form, Mark, labelled_lines, marks_in

_MOST_QUESTIONS = 12
_SEEN = 600  # characters on either side of a place that decide whether a question begins there
_LABEL = r"""(?:Next\ [Qq]uestion|Q|Question|QUESTION|Human|User|USER|Instruction)"""
_QUESTION = re.compile(
    rf"""(?P<named> (?: \n [#*>\[\ ]{{0,8}}+ {_LABEL} (?P<number>\ ?\#?\d{{1,3}})? [*\]]*+
                        (?: \ ?: | (?<=\d)[.)] | (?<=\]) | (?=\n) )
                    | (?<=\.)\ (?:Q|Question): | <\|(?:im_start\|>user|user\|>|endoftext\|>) ) )
    | \n (?= [^\n?？؟]{{8,{_SEEN}}}+ [?？؟] )""",
    re.VERBOSE,
)
_TALKS_TO_ITSELF = re.compile(
    r"\b(?:I|we|us|you|wait|but|hmm|let|check|verify|step|really|sure|right|correct|why|that|this)\b",
    re.IGNORECASE,
)
_BARE_ANSWER = re.compile(r"[\s*(]*+(?!Sure|Okay|OK|Solution|Alright)[^\s#!:]++(?: [^\s!:]++)?\s*+")
_NAME_OR_NUMBER = re.compile(r"\d++|(?<=[a-z,] )[A-Z][a-z]++")


def before_next_question(reply: str, prompt: str) -> str | None:
    """None if the reply invents no question, or has not answered by then."""
    has_asked = bool(_QUESTION.match("\n" + reply[:_SEEN].lstrip()))
    for found in islice(_QUESTION.finditer(reply), _MOST_QUESTIONS):
        first, rest = reply[: found.start()].rstrip(), reply[found.end() :]
        question = rest[:_SEEN].lstrip(" *\n").partition("\n")[0]
        is_new = found["named"] or not _TALKS_TO_ITSELF.search(question)
        # A reply that has asked before may be working through smaller questions of its own.
        if (
            is_new
            and not (has_asked and found["number"])
            and _has_answered(first, rest, found, prompt, has_asked)
        ):
            return first
        has_asked |= bool(is_new)
    return None


def _has_answered(first: str, rest: str, found: re.Match[str], prompt: str, has_asked: bool) -> bool:
    own, later = _last_mark(first), _last_mark(rest)
    if later and later.form in (Form.FINAL, Form.BOX) and (not own or own.form is Form.LABEL):
        return False  # the reply's conclusion is still to come
    if has_asked:
        return own is not None and bool(found["named"]) and (not later or later.form is own.form)
    if _BARE_ANSWER.fullmatch(first):
        return bool(found["named"]) or bool(later or labelled_lines(rest))
    last_line = first[-_SEEN:].rpartition("\n")[2]
    if not found["named"]:  # then only its place between two answers shows that it is a new question
        label = last_line.partition(":")[0]
        has_one_label = bool(labelled_lines(last_line)) and f"\n{label}:" in rest
        return has_one_label or bool(later and _last_mark(last_line))
    # With no mark, it takes a question that plainly is not the prompt's.
    question = rest[:_SEEN].lstrip(" *\n").partition("\n")[0]
    return own is not None or any(
        word not in prompt and word not in first for word in _NAME_OR_NUMBER.findall(question)
    )


def _last_mark(text: str) -> Mark | None:
    return next((mark for mark in marks_in(text) if mark.text.strip()), None)
