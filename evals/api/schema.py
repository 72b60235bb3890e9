"""The types of the Evals documents. `documents.py` builds them, and the OpenAPI document describes them."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from evals.models import Alert
from evals.results.pairing import Change
from evals.results.tallies import TagScore
from evals.scoring.answers import ToolCallDocument
from evals.scoring.kinds import KINDS
from evals.scoring.scorers import SCORERS
from evals.scoring.values import Value
from evals.suitefiles.turns import ROLES
from receipts.gateway.patience import WaitDocument
from sable.api.json_types import Count, Keywords, Late, Time
from sable.errors import ErrorClass
from sable.limits import MAX_ASSERTIONS, MAX_COMPLETION_TOKENS, MAX_SAMPLES, MAX_TASKS, MAX_VARIANTS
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
    value: NotRequired[KindValue | float | bool | dict[str, Any] | None]


class Turn(TypedDict):
    role: Annotated[str, Keywords(enum=list(ROLES))]
    content: NotRequired[str | None]
    name: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


class Options(TypedDict, total=False):
    tools: list[dict[str, Any]] | None
    tool_choice: str | dict[str, Any] | None
    response_format: dict[str, Any] | None


class CaseBody(Options):
    """It has `input` or `messages`. `prompt` is another name for `input`.

    It needs an assertion, unless the suite has `allow_unchecked`.
    """

    input: NotRequired[str]
    messages: NotRequired[list[Turn]]
    assertions: Annotated[list[AssertionBody], Keywords(maxItems=MAX_ASSERTIONS)]
    id: NotRequired[str | None]
    tags: NotRequired[list[str] | None]
    origin: NotRequired[str | None]


class SettingsBody(Options):
    max_tokens: NotRequired[Annotated[int, Keywords(minimum=1, maximum=MAX_COMPLETION_TOKENS)] | None]
    temperature: NotRequired[Annotated[float, Keywords(minimum=0, maximum=2)] | str | None]
    system: NotRequired[str | None]
    trim: NotRequired[bool | None]
    scorer: NotRequired[Annotated[str, Late(lambda: Annotated[str, Keywords(enum=list(SCORERS))])] | None]
    samples: NotRequired[Annotated[int, Keywords(minimum=1, maximum=MAX_SAMPLES)] | None]
    extract: NotRequired[str | None]
    parameters: NotRequired[dict[str, Any] | None]


class VariantBody(SettingsBody):
    """Each setting that it gives replaces the suite's, and so do its `cases`."""

    name: str
    cases: NotRequired[Annotated[list[CaseBody], Keywords(minItems=1, maxItems=MAX_TASKS)]]


class SuiteBody(SettingsBody):
    """`tasks` is another name for `cases`. Unknown keys are refused, but not those that a GET adds."""

    name: str
    model: str
    variants: NotRequired[Annotated[list[VariantBody], Keywords(maxItems=MAX_VARIANTS)] | None]
    allow_unchecked: NotRequired[bool | None]
    cases: Annotated[list[CaseBody], Keywords(minItems=1, maxItems=MAX_TASKS)]


class CaseDocument(Options):
    input: NotRequired[str]
    messages: NotRequired[list[Turn]]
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


class SuiteDocument(SuiteSummary, Options):
    ceiling_micro_usd: Count | None
    variant_ceilings_micro_usd: dict[str, Count | None]
    warnings: list[FaultDocument]
    max_tokens: Count
    temperature: str | None
    system: str | None
    trim: bool
    scorer: str | None
    samples: Count
    extract: str | None
    parameters: dict[str, Any] | None
    variants: list[VariantBody]
    allow_unchecked: bool
    cases: list[CaseDocument]


class CeilingsDocument(TypedDict):
    """One ceiling for each variant in order, or one for a suite with none."""

    ceilings_micro_usd: list[Count]


class RunBasics(TypedDict):
    """What every run shows, even under a seal. `passed` and `total` count each sample of each task."""

    run_id: str
    model: str
    status: RunStatus
    error_class: Annotated[str, Late(lambda: ErrorClass)] | None
    passed: Count | None
    total: Count
    score_bps: Count | None
    ci95_bps: Sequence[Count] | None
    ran_at: Time
    run_chain_id: str
    scorer: str
    failed_index: Count | None
    error_message: str | None
    served_models: list[str]
    waiting: WaitDocument | None
    samples: Count
    notes: list[str]


class AnyRun(RunBasics):
    cost_micro_usd: Count
    answer_cost_micro_usd: Count
    truncated: Count
    filtered: Count
    tags: list[TagScore]


class RunSummary(AnyRun):
    pass_rate: float | None
    regression: bool | None
    baseline_run_id: str | None
    fixed: list[Count]
    broken: list[Count]
    p_value: float | None
    suite_id: str
    suite_model: str
    revision: Count
    judge: str | None
    scheduled: bool
    scored: Count
    flaky: list[Count]
    parameters: dict[str, Any]
    ceiling_micro_usd: Count
    variant: str | None
    label: str | None
    unchecked: Count


class FailedAssertion(AssertionDocument):
    index: Count
    expected: NotRequired[str]


class Outputs(TypedDict, total=False):
    """What models wrote, for a caller who waited and asked for it."""

    output: str | None
    tool_calls: list[ToolCallDocument] | None
    judge_reason: str | None


class ResultDocument(Outputs):
    index: Count
    id: str | None
    sample: Count
    passed: bool | None
    failed_assertions: list[FailedAssertion]
    finish_reason: str
    request_id: NotRequired[str]
    fingerprint: NotRequired[str]
    latency_ms: NotRequired[Count | None]
    cost_micro_usd: NotRequired[Count | None]


class RunDocument(RunSummary):
    results: list[ResultDocument]


class LabelledRunsDocument(TypedDict):
    data: list[RunSummary]


class PairDocument(TypedDict):
    input: str
    a_index: Count | None
    b_index: Count | None
    a_passed: bool | None
    b_passed: bool | None
    a_passes: NotRequired[Count]
    b_passes: NotRequired[Count]
    change: Annotated[str, Late(lambda: Change)]


class ComparisonDocument(TypedDict):
    a: RunSummary
    b: RunSummary
    fixed: list[Count]
    broken: list[Count]
    p_value: float | None
    samples: Count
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
