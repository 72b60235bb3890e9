from arena.api import bundles as evidence_api
from arena.api import challenges as challenge_api
from arena.api import runs as api
from evals.api.live import NDJSON
from evals.content import Mode, PaymentRule
from evals.openapi import ASSERTION, RUN
from receipts.formats import Payer
from receipts.openapi import ENVELOPE
from sable.api.shapes import (
    COUNT,
    FLAG,
    HASH,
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

_BADGE = one_of("comparable", "mixed_model")
_JUDGE = record(scorer=TEXT, llm=nullable(OBJECT))
_ROW = record(
    rank=nullable(COUNT),
    model=TEXT,
    score_bps=COUNT,
    ci95_bps=list_of(COUNT),
    passed=COUNT,
    total=COUNT,
    ran_at=TIME,
    run_id=TEXT,
    run_url=TEXT,
    receipt_count=COUNT,
    cost_micro_usd=COUNT,
    tasks_sha256=HASH,
    policy_version=COUNT,
    attempts=COUNT,
    failed_attempts=COUNT,
)
_RUNNER_ROW = extended(
    _ROW,
    runner=TEXT,
    runner_name=nullable(TEXT),
    payer=one_of(*Payer),
    key=one_of("runner", "platform"),
    badge=_BADGE,
    judge=_JUDGE,
    skill_sha256=nullable(HASH),
)
_HEADING = record(suite=TEXT, name=TEXT, tasks_sha256=HASH, suite_url=TEXT, policy_version=COUNT, total=COUNT)
_TERMS = {"ordering": TEXT, "trust_model": TEXT, "log_size": COUNT}
_CHALLENGE = extended(
    _HEADING,
    mode=nullable(one_of(*Mode)),
    models=nullable(list_of(TEXT)),
    payer=nullable(one_of(*PaymentRule)),
    max_skill_bytes=nullable(COUNT),
    runs_per_day=COUNT,
    sponsor_budget_micro_usd=nullable(COUNT),
    sponsor_left_micro_usd=nullable(COUNT),
    judge=_JUDGE,
    comparable=FLAG,
    groups=list_of(record(model=TEXT, standings=list_of(_RUNNER_ROW))),
    superseded=list_of(_RUNNER_ROW),
    **_TERMS,
)
_SUITE = record(
    suite=TEXT,
    name=TEXT,
    policy_version=COUNT,
    policy=TEXT,
    policy_sha256=HASH,
    system=nullable(TEXT),
    tasks=list_of(record(prompt=TEXT, assertions=list_of(ASSERTION))),
    canonical_tasks=TEXT,
    tasks_sha256=HASH,
    tasks_sha256_recomputed=HASH,
    tasks_sha256_matches=FLAG,
)
_RUN_SUMMARY = extended(
    RUN,
    suite=TEXT,
    tasks_sha256=HASH,
    policy_version=COUNT,
    payer=one_of(*Payer),
    runner=nullable(TEXT),
    receipt_count=COUNT,
    chain_head=nullable(HASH),
    contract=TEXT,
    contract_sha256=HASH,
    log_index=COUNT,
    run_url=TEXT,
)
_RUN = extended(
    _RUN_SUMMARY,
    {"runner_name": nullable(TEXT), "skill": nullable(TEXT), "skill_withdrawn": FLAG},
    receipt_ids=list_of(TEXT),
)
_CHOICE = record({"skill": nullable(TEXT)}, model=TEXT, payer=one_of("credits", "runner_key", "sponsor"))
_QUOTE = record(
    contract=TEXT,
    contract_sha256=HASH,
    estimate_micro_usd=COUNT,
    ceiling_micro_usd=COUNT,
    judge_ceiling_micro_usd=COUNT,
    badge=_BADGE,
    button=TEXT,
    obstacles=list_of(record(code=TEXT, message=TEXT)),
    log_size=COUNT,
)

_BOARD = extended(_HEADING, standings=list_of(_ROW), superseded=list_of(_ROW))
describe(api.Leaderboard, get=operation(record(suites=list_of(_BOARD), **_TERMS)))
describe(api.SuiteDetail, get=operation(_SUITE, query={"policy_version": int}))
describe(
    api.RunList,
    get=operation(paged(_RUN_SUMMARY), query={"suite": str, "model": str, "status": str, "start": int}),
)
describe(api.RunDetail, get=operation(_RUN))
describe(api.RunReceipts, get=operation(paged(ENVELOPE), query={"start": int}))
describe(evidence_api.RunBundle, get=operation({(200, NDJSON): TEXT}))
describe(challenge_api.ChallengeList, get=operation(paged(_CHALLENGE)))
describe(challenge_api.ChallengeDetail, get=operation(_CHALLENGE, query={"model": str}))
describe(challenge_api.ChallengeQuote, post=operation(_QUOTE, body=_CHOICE))
describe(
    challenge_api.ChallengeRuns,
    post=operation(
        {202: record(run_id=TEXT)}, body=extended(_CHOICE, {"quoted_log_size": COUNT}, contract_sha256=HASH)
    ),
)
