"""The name of the one scorer, and which part of an answer it checks."""

from dataclasses import replace

from evals.scoring.answers import Answer
from evals.scoring.judge import CUT_SHORT
from sable.reading import patterns

# Every policy, contract and run records this name. Raise its number whenever any verdict could change:
# `sable init` then gives each published suite a new version, so that old and new scores are never ranked
# together.
NAME = "assertions/2"


def replaces(name: str) -> bool:
    """Whether `name` is that of an earlier release's scorer."""
    return int(name.rpartition("/")[2]) < int(NAME.rpartition("/")[2])


def to_check(answer: Answer, extract: str | None, *, trim: bool) -> Answer | None:
    """What the assertions see. None if there is nothing, which fails every one of them."""
    is_empty = not answer.tool_calls and (not answer.text or answer.text.isspace())
    if is_empty and answer.finish_reason in CUT_SHORT:
        return None
    if extract is None:
        return answer
    part = patterns.last_group(extract, answer.text)
    return None if part is None else replace(answer, text=part.strip() if trim else part)
