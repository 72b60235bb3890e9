"""A private run as one frozen value. The API, the portal and every report show this.

The fields are the keys of its JSON, and the OpenAPI document describes them from their types.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from statistics import median
from typing import Annotated, Any, Self

from evals.content import Task
from evals.results.tallies import TagScore, TaskVerdicts, Verdicts
from evals.scoring.answers import ToolCall
from evals.scoring.display import expectation
from evals.scoring.kinds import KindName, KindValue
from receipts.gateway.patience import WaitDocument
from sable.api.json_types import Count, Keywords, Late, Time
from sable.errors import ErrorClass

RunStatus = Annotated[str, Keywords(enum=["queued", "running", "completed", "failed"])]
ErrorName = Annotated[str, Late(lambda: ErrorClass)]
# A server always knows a cost. A command with no server may not know its model's price.
Cost = Annotated[int | None, Late(lambda: Count)]

_SIGNED = ("request_id", "fingerprint", "latency_ms", "cost_micro_usd")


@dataclass(frozen=True, slots=True)
class FailedAssertion:
    index: Count
    type: KindName
    value: KindValue
    expected: str | None = None  # in plain words, where the value alone would say little

    @classmethod
    def each_of(cls, task: Task, places: Iterable[int]) -> tuple[Self, ...]:
        failed = ((place, task.assertions[place]) for place in places)
        return tuple(cls(i, each.type, each.value, expectation(each.type, each.value)) for i, each in failed)

    def document(self) -> dict[str, Any]:
        expected = {"expected": self.expected} if self.expected else {}
        return {"index": self.index, "type": self.type, "value": self.value, **expected}


@dataclass(frozen=True, slots=True)
class SampleResult:
    """One sample of one case. `passed` is null if the case has no assertions.

    What models wrote is only for a caller who waited and asked for it.
    """

    index: Count
    id: str | None
    sample: Count
    passed: bool | None
    failed_assertions: tuple[FailedAssertion, ...]
    finish_reason: str
    request_id: str = ""  # a stream sends a result without this and the next three
    fingerprint: str = ""
    latency_ms: Count | None = None
    cost_micro_usd: Count | None = None
    output: str | None = field(default=None, repr=False)
    tool_calls: tuple[ToolCall, ...] | None = field(default=None, repr=False)
    judge_reason: str | None = field(default=None, repr=False)

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        failed = (FailedAssertion(**_own(FailedAssertion, each)) for each in document["failed_assertions"])
        calls = document.get("tool_calls")
        parsed: dict[str, Any] = {
            "failed_assertions": tuple(failed),
            "tool_calls": None
            if calls is None
            else tuple(ToolCall(**_own(ToolCall, each)) for each in calls),
        }
        return cls(**_own(cls, document) | parsed)

    def document(self, *, with_outputs: bool = False) -> dict[str, Any]:
        document: dict[str, Any] = {
            "index": self.index,
            "id": self.id,
            "sample": self.sample,
            "passed": self.passed,
            "failed_assertions": [each.document() for each in self.failed_assertions],
            "finish_reason": self.finish_reason,
        }
        if self.request_id:
            document |= {name: getattr(self, name) for name in _SIGNED}
        if with_outputs:
            calls = None if self.tool_calls is None else [call.document() for call in self.tool_calls]
            document |= {"output": self.output, "tool_calls": calls, "judge_reason": self.judge_reason}
        return document


@dataclass(frozen=True, slots=True)
class CaseResult:
    samples: Sequence[SampleResult]  # at least one, in order
    asked: int  # more than were scored, if the run stopped part of the way

    @property
    def is_checked(self) -> bool:
        return self.samples[0].passed is not None

    @property
    def passes(self) -> int:
        return sum(bool(each.passed) for each in self.samples)

    @property
    def unscored(self) -> int:
        return self.asked - len(self.samples)

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < len(self.samples)

    @property
    def verdicts(self) -> Verdicts:
        """Empty unless it is checked and every sample was scored."""
        is_whole = self.is_checked and not self.unscored
        return tuple(bool(each.passed) for each in self.samples) if is_whole else ()

    @property
    def worst(self) -> SampleResult:
        """The first sample that failed, or else the first."""
        return min(self.samples, key=lambda each: bool(each.passed))

    @property
    def finish_reasons(self) -> list[str]:
        return sorted({each.finish_reason for each in self.samples})

    @property
    def failures(self) -> list[tuple[FailedAssertion, list[int]]]:
        """Each assertion that failed, with the samples that failed it, counted from 1."""
        failing: dict[int, tuple[FailedAssertion, list[int]]] = {}
        for each in self.samples:
            for assertion in each.failed_assertions:
                failing.setdefault(assertion.index, (assertion, []))[1].append(each.sample + 1)
        return [failing[place] for place in sorted(failing)]


@dataclass(frozen=True)
class RunSummary:
    """`passed` and `total` count each sample of each case that has assertions."""

    run_id: str
    total: Count
    passed: Count | None
    pass_rate: float | None
    regression: bool | None
    cost_micro_usd: Cost
    answer_cost_micro_usd: Cost
    status: RunStatus
    error_class: ErrorName | None
    error_message: str | None
    score_bps: Count | None
    ci95_bps: Sequence[Count] | None
    baseline_run_id: str | None
    fixed: Sequence[Count]
    broken: Sequence[Count]
    p_value: float | None
    suite_id: str
    suite_model: str
    revision: Count
    model: str
    judge: str | None
    scheduled: bool
    ran_at: Time
    scored: Count
    ceiling_micro_usd: Cost
    run_chain_id: str
    scorer: str
    truncated: Count
    filtered: Count
    failed_index: Count | None
    served_models: Sequence[str]
    waiting: WaitDocument | None
    notes: Sequence[str]
    samples: Count
    flaky: Sequence[Count]
    max_tokens: Count  # like the next two, as it was sent
    temperature: str | None
    parameters: Mapping[str, Any]
    tags: Sequence[TagScore]
    variant: str | None
    label: str | None
    unchecked: Count
    provisional: bool
    reused: Count  # answers that cost nothing here: taken over from the run that it resumes, or read back
    given_up: Count  # calls that Sable stopped waiting for, which a provider may bill all the same
    given_up_micro_usd: Count  # the most that it could bill for them
    resumes: str | None

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        return cls(**_own(cls, document))

    @property
    def is_closed(self) -> bool:
        return self.status in ("completed", "failed")

    def document(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(RunSummary)}


@dataclass(frozen=True)
class RunResult(RunSummary):
    """A run with the result of each sample that has one, in order."""

    results: Sequence[SampleResult]

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        results = tuple(map(SampleResult.from_document, document["results"]))
        return super().from_document({**document, "results": results})

    @cached_property
    def cases(self) -> dict[int, CaseResult]:
        """By index. A case with no result is absent."""
        by_case: dict[int, list[SampleResult]] = {}
        for result in self.results:
            by_case.setdefault(result.index, []).append(result)
        return {index: CaseResult(results, self.samples) for index, results in by_case.items()}

    @cached_property
    def verdicts(self) -> TaskVerdicts:
        return {index: verdicts for index, case in self.cases.items() if (verdicts := case.verdicts)}

    def stopped(self, error_class: ErrorClass, message: str) -> Self:
        """For the report of a run that its command had to leave open."""
        return replace(
            self, status="failed", error_class=error_class.value, error_message=message, waiting=None
        )

    @property
    def median_latency_ms(self) -> int | None:
        known = [each.latency_ms for each in self.results if each.latency_ms is not None]
        return round(median(known)) if known else None

    def document(self, *, with_outputs: bool = False) -> dict[str, Any]:
        results = [each.document(with_outputs=with_outputs) for each in self.results]
        return super().document() | {"results": results}


def _own(kind: Any, document: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys that a newer server adds."""
    return {name: value for name, value in document.items() if name in kind.__dataclass_fields__}
