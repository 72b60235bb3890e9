"""The scorers by name, and the choice of scorer and judge's template by which one run is marked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from evals.scoring import assertions, judge
from evals.scoring.assertions import Assertion
from evals.scoring.judge import JudgeTemplate
from evals.scoring.kinds import Check


class _AnswerReader(Protocol):
    def __call__(self, reply: str, *, trim: bool) -> str: ...


@dataclass(frozen=True, slots=True)
class Scorer:
    name: str
    answer_of: _AnswerReader
    read_verdict: Callable[[str, str, str], bool | None]
    own_checks: Mapping[str, Check] = field(default_factory=dict)  # where it differs from the table of kinds

    def failed(self, answer: str, asserted: Sequence[Assertion], *, rubric_met: bool) -> tuple[int, ...]:
        return assertions.failed_assertions(
            answer, asserted, rubric_met=rubric_met, own_checks=self.own_checks
        )


ASSERTIONS_1 = Scorer("assertions/1", assertions.answer_of, judge.read_verdict)

# Oldest first. A policy names its scorer for ever, so a change to any result takes a new entry.
SCORERS = {scorer.name: scorer for scorer in (ASSERTIONS_1,)}


@dataclass(frozen=True, slots=True)
class Marking:
    scorer: Scorer
    template: JudgeTemplate
    judge_max_tokens: int = judge.MAX_TOKENS


def newest_marking() -> Marking:
    """For a new policy, and for a private run."""
    return Marking(next(reversed(SCORERS.values())), next(reversed(judge.TEMPLATES.values())))
