"""The name of the one scorer, and which part of an answer it checks."""

from collections.abc import Sequence
from dataclasses import replace

from evals.scoring.answers import Answer
from evals.scoring.assertions import Assertion, is_no_answer
from evals.scoring.kinds import KINDS, TOOL_CALL
from evals.scoring.run_on import before_next_question
from sable.reading import patterns

# Every policy, contract and run records this name. Raise its number whenever any verdict could change:
# `sable init` then gives each published suite a new version, so that old and new scores are never ranked
# together.
NAME = "assertions/3"


def replaces(name: str) -> bool:
    """Whether `name` is that of an earlier release's scorer."""
    return int(name.rpartition("/")[2]) < int(NAME.rpartition("/")[2])


def to_check(
    answer: Answer, assertions: Sequence[Assertion], extract: str | None, *, trim: bool
) -> Answer | None:
    """What the assertions see. None if there is nothing, which fails every one of them."""
    if extract is not None:
        if part := _extracted(answer, extract, trim=trim):
            answer = part
        elif answer.tool_calls and any(item.type == TOOL_CALL for item in assertions):
            answer = replace(answer, text="", with_boxes=None, aside=answer.text)  # the call is the answer
        else:
            return None
    # A refusal is for a rubric to grade, and a check in code has its own view of a whole, empty reply.
    is_for_code = not answer.is_cut and any(KINDS[item.type].is_code for item in assertions)
    return answer if answer.aside or is_for_code or not is_no_answer(answer, assertions) else None


def _extracted(answer: Answer, extract: str, *, trim: bool) -> Answer | None:
    first = before_next_question(answer.text, answer.question.prompt)
    for text in [answer.text] if first is None else [first, answer.text]:
        if group := patterns.last_group(extract, text) or _in_boxes(answer, extract):
            # Words that the pattern asks for before its group mark the answer, even in a reply that is cut.
            finish_reason = "stop" if text is first or group.before.strip() else answer.finish_reason
            part = group.text.strip() if trim else group.text
            return replace(answer, text=part, with_boxes=None, finish_reason=finish_reason)
    return None


def _in_boxes(answer: Answer, extract: str) -> patterns.Group | None:
    """For a pattern that names the box tokens."""
    return patterns.last_group(extract, answer.with_boxes) if answer.with_boxes else None
