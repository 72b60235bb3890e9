from evals.api import suites as api
from evals.api.live import NDJSON
from evals.scoring.kinds import KINDS
from sable.api.shapes import (
    COUNT,
    FAULT,
    FLAG,
    NUMBER,
    OBJECT,
    TEXT,
    TIME,
    describe,
    extended,
    list_of,
    nullable,
    one_of,
    operation,
    paged,
    record,
)
from sable.errors import ErrorClass

ASSERTION = record(type=one_of(*KINDS), value={"anyOf": [TEXT, COUNT, list_of(TEXT)]})
# What private and public runs have in common.
RUN = record(
    run_id=TEXT,
    model=TEXT,
    status=one_of("queued", "running", "completed", "failed"),
    error_class=nullable(one_of(*ErrorClass)),
    passed=nullable(COUNT),
    total=COUNT,
    score_bps=nullable(COUNT),
    ci95_bps=nullable(list_of(COUNT)),
    cost_micro_usd=COUNT,
    ran_at=TIME,
    run_chain_id=TEXT,
)
_CHANGES = {
    "fixed": nullable(list_of(COUNT)),
    "broken": nullable(list_of(COUNT)),
    "p_value": nullable(NUMBER),
}
_RUN_SUMMARY = extended(
    RUN,
    pass_rate=nullable(NUMBER),
    regression=nullable(FLAG),
    baseline_run_id=nullable(TEXT),
    **_CHANGES,
    error_message=nullable(TEXT),
    suite_id=TEXT,
    revision=COUNT,
    judge=nullable(TEXT),
    scheduled=FLAG,
    scored=COUNT,
    ceiling_micro_usd=COUNT,
)
_RESULT = record(
    {"request_id": TEXT, "output": nullable(TEXT)},
    index=COUNT,
    passed=FLAG,
    failed_assertions=list_of(extended(ASSERTION, index=COUNT)),
)
_RUN = extended(_RUN_SUMMARY, results=list_of(_RESULT))
_SUITE_BODY = record(
    {"max_tokens": COUNT, "temperature": {"anyOf": [NUMBER, TEXT]}, "system": nullable(TEXT), "trim": FLAG},
    name=TEXT,
    model=TEXT,
    cases=list_of(record(input=TEXT, assertions=list_of(ASSERTION))),
)
_STORED = {"id": TEXT, "total": COUNT, "revision": COUNT, "created_at": TIME, "updated_at": TIME}
_SUITE = extended(_SUITE_BODY, **_STORED, ceiling_micro_usd=nullable(COUNT), warnings=list_of(FAULT))
_MONITOR_BODY = record({"email": nullable(TEXT)}, schedule=TEXT, monthly_budget_micro_usd=COUNT)
_MONITOR = extended(
    _MONITOR_BODY,
    next_run_at=TIME,
    month_used_micro_usd=COUNT,
    alerts=list_of(record(kind=TEXT, message=TEXT, run_id=nullable(TEXT), created_at=TIME)),
)
_PAIR = record(
    input=TEXT,
    a_index=nullable(COUNT),
    b_index=nullable(COUNT),
    a_passed=nullable(FLAG),
    b_passed=nullable(FLAG),
    change=TEXT,
)

describe(
    api.SuiteList,
    get=operation(
        paged(record(name=TEXT, model=TEXT, **_STORED)), query={"name": str, "model": str, "start": int}
    ),
    post=operation({201: _SUITE}, body=_SUITE_BODY),
)
describe(
    api.SuiteDetail,
    get=operation(_SUITE),
    put=operation(_SUITE, body=_SUITE_BODY),
    delete=operation({204: None}),
)
describe(
    api.StartRun,
    post=operation(
        {200: _RUN, (200, NDJSON): OBJECT, 202: _RUN},
        body=record({"include_output": FLAG, "revision": COUNT}),
    ),
)
describe(api.RunList, get=operation(paged(_RUN_SUMMARY), query={"start": int}))
describe(api.RunDetail, get=operation(_RUN))
describe(api.CancelRun, post=operation(_RUN))
describe(
    api.CompareRuns,
    get=operation(
        record(a=_RUN_SUMMARY, b=_RUN_SUMMARY, **_CHANGES, cases=list_of(_PAIR)),
        required_query={"a": str, "b": str},
    ),
)
describe(
    api.SuiteMonitor,
    get=operation(_MONITOR),
    put=operation(_MONITOR, body=_MONITOR_BODY),
    delete=operation({204: None}),
)
