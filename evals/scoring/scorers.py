"""The scorers by name, and the choice of scorer and judge's template by which one run is marked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from evals.scoring import assertions, first, judge, reasoning
from evals.scoring.answers import Answer
from evals.scoring.assertions import Assertion
from evals.scoring.judge import JudgeTemplate
from evals.scoring.kinds import Check
from sable.reading import patterns


class _AnswerReader(Protocol):
    def __call__(self, reply: str, *, trim: bool) -> str: ...


@dataclass(frozen=True, slots=True)
class Scorer:
    name: str
    answer_of: _AnswerReader
    read_verdict: Callable[[str, str, str], bool | None]
    own_checks: Mapping[str, Check] = field(default_factory=dict)  # where it differs from the table of kinds
    only_kinds: frozenset[str] | None = None  # None if it has every kind
    # Whether a provider's refusal, or a reply that ended before any answer, fails its task. If not, a refusal
    # fails the run, and an empty answer is checked like any other.
    fails_unanswered: bool = True

    def has_kind(self, name: str) -> bool:
        return self.only_kinds is None or name in self.only_kinds

    def to_check(self, answer: Answer, extract: str | None, *, trim: bool) -> Answer | None:
        """What the assertions see. None if there is nothing, which fails every one of them."""
        is_empty = not answer.tool_calls and (not answer.text or answer.text.isspace())
        if self.fails_unanswered and is_empty and answer.finish_reason in judge.CUT_SHORT:
            return None
        if extract is None:
            return answer
        part = patterns.last_group(extract, answer.text)
        return None if part is None else replace(answer, text=part.strip() if trim else part)

    def failed(
        self, answer: str | Answer, asserted: Sequence[Assertion], *, rubric_met: bool | Sequence[bool]
    ) -> tuple[int, ...]:
        return assertions.failed_assertions(
            answer, asserted, rubric_met=rubric_met, own_checks=self.own_checks
        )


ASSERTIONS_1 = Scorer(
    "assertions/1",
    first.answer_of,
    first.read_verdict,
    own_checks={"number": first.is_last_number},
    only_kinds=first.KINDS,
    fails_unanswered=False,
)
ASSERTIONS_2 = Scorer("assertions/2", reasoning.answer_of, judge.read_verdict)

# Oldest first. A policy names its scorer for ever, so a change to any result takes a new entry.
SCORERS = {scorer.name: scorer for scorer in (ASSERTIONS_1, ASSERTIONS_2)}


@dataclass(frozen=True, slots=True)
class Marking:
    scorer: Scorer
    template: JudgeTemplate
    judge_max_tokens: int = judge.MAX_TOKENS
    list_template: JudgeTemplate = judge.SEVERAL_RUBRICS  # for a task with several rubrics


def newest_marking(scorer: str | None = None, judge_max_tokens: int | None = None) -> Marking:
    """For a new policy or a private run: the newest of whatever the suite and the catalogue leave open."""
    chosen = SCORERS[scorer] if scorer else next(reversed(SCORERS.values()))
    template, for_lists = (
        next(reversed(table.values())) for table in (judge.TEMPLATES, judge.LIST_TEMPLATES)
    )
    return Marking(chosen, template, judge_max_tokens or judge.MAX_TOKENS, for_lists)
