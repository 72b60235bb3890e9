"""The types of the Evals documents. `documents.py` builds them, and the OpenAPI document describes them."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from evals.comparisons import Change
from evals.models import Alert
from evals.scoring.kinds import KINDS
from evals.scoring.scorers import SCORERS
from evals.scoring.values import Value
from receipts.gateway.patience import WaitDocument
from sable.errors import ErrorClass
from sable.json_types import Count, Keywords, Late, Time
from sable.limits import MAX_ASSERTIONS, MAX_COMPLETION_TOKENS, MAX_TASKS
from sable.pages.refusals import FaultDocument


def _kind_names() -> Any:
    return Annotated[str, Keywords(enum=list(KINDS))]


def _value_types() -> Any:
    return reduce(or_, (kind.value.json_type for kind in KINDS.values()))


KindName = Annotated[str, Late(_kind_names)]
KindValue = Annotated[Value, Late(_value_types)]
RunStatus = Annotated[str, Keywords(enum=["queued", "running", "completed", "failed"])]


class AssertionDocument(TypedDict):
    type: KindName
    value: KindValue


class AssertionBody(TypedDict):
    type: KindName
    value: NotRequired[KindValue | float | bool | None]


class CaseBody(TypedDict):
    """`prompt` is another name for `input`."""

    input: str
    assertions: Annotated[list[AssertionBody], Keywords(minItems=1, maxItems=MAX_ASSERTIONS)]
    id: NotRequired[str | None]
    tags: NotRequired[list[str] | None]


class SuiteBody(TypedDict):
    """`tasks` is another name for `cases`. Unknown keys are refused, but not those that a GET adds."""

    name: str
    model: str
    max_tokens: NotRequired[Annotated[int, Keywords(minimum=1, maximum=MAX_COMPLETION_TOKENS)] | None]
    temperature: NotRequired[Annotated[float, Keywords(minimum=0, maximum=2)] | str | None]
    system: NotRequired[str | None]
    trim: NotRequired[bool | None]
    scorer: NotRequired[Annotated[str, Late(lambda: Annotated[str, Keywords(enum=list(SCORERS))])] | None]
    cases: Annotated[list[CaseBody], Keywords(minItems=1, maxItems=MAX_TASKS)]


class CaseDocument(TypedDict):
    input: str
    assertions: list[AssertionDocument]
    id: NotRequired[str]
    tags: NotRequired[list[str]]


class SuiteSummary(TypedDict):
    id: str
    name: str
    model: str
    total: Count
    revision: Count
    created_at: Time
    updated_at: Time


class SuiteDocument(SuiteSummary):
    ceiling_micro_usd: Count | None
    warnings: list[FaultDocument]
    max_tokens: Count
    temperature: str | None
    system: str | None
    trim: bool
    scorer: str | None
    cases: list[CaseDocument]


class AnyRun(TypedDict):
    """What private and public runs have in common."""

    run_id: str
    model: str
    status: RunStatus
    error_class: Annotated[str, Late(lambda: ErrorClass)] | None
    passed: Count | None
    total: Count
    score_bps: Count | None
    ci95_bps: Sequence[Count] | None
    cost_micro_usd: Count
    ran_at: Time
    run_chain_id: str
    scorer: str
    truncated: Count
    filtered: Count
    failed_index: Count | None
    error_message: str | None
    served_models: list[str]
    waiting: WaitDocument | None
    notes: list[str]


class RunSummary(AnyRun):
    pass_rate: float | None
    regression: bool | None
    baseline_run_id: str | None
    fixed: list[Count]
    broken: list[Count]
    p_value: float | None
    suite_id: str
    revision: Count
    judge: str | None
    scheduled: bool
    scored: Count
    ceiling_micro_usd: Count


class FailedAssertion(AssertionDocument):
    index: Count


class ResultDocument(TypedDict):
    index: Count
    passed: bool
    failed_assertions: list[FailedAssertion]
    finish_reason: str
    request_id: NotRequired[str]
    output: NotRequired[str | None]


class RunDocument(RunSummary):
    results: list[ResultDocument]


class PairDocument(TypedDict):
    input: str
    a_index: Count | None
    b_index: Count | None
    a_passed: bool | None
    b_passed: bool | None
    change: Annotated[str, Late(lambda: Change)]


class ComparisonDocument(TypedDict):
    a: RunSummary
    b: RunSummary
    fixed: list[Count]
    broken: list[Count]
    p_value: float | None
    cases: list[PairDocument]
    notes: list[str]


class AlertDocument(TypedDict):
    kind: Annotated[str, Keywords(enum=Alert.Kind.values)]
    message: str
    run_id: str | None
    created_at: Time


class MonitorDocument(TypedDict):
    schedule: str
    monthly_budget_micro_usd: Count
    email: str | None
    next_run_at: Time
    month_used_micro_usd: Count
    alerts: list[AlertDocument]
