"""Counts what was done and what was hit. A soak that did no work, or hit none, has shown nothing."""

from collections import Counter, defaultdict

from tests.soak.clients import KINDS

_WANTED = dict.fromkeys((*KINDS, "pass", "scheduled pass"), "completed") | {
    "cancelled eval": "cancelled",
    "broken eval": "upstream_rejected",
}
KILLS_FOR_ONE_OF_EACH_KIND = 50
KILLS_FOR_ONE_RESUMED_RUN = 4
MOST_ABANDONED_SHARE = 0.2


def outcomes_of(evidence):
    """For each kind of work, how often it ended in each way."""
    outcomes = defaultdict(Counter)
    for run in evidence.records.runs:
        outcomes[evidence.order_of(run).kind][run.error_class or run.ending or "open"] += 1
    charged = {evidence.calls.get(receipt["served_model"]) for receipt in evidence.records.receipts}
    charged_tags = {call.tag for call in charged if call}
    asked_tags = {call.tag for call in evidence.calls.values()}
    for tag, order in evidence.orders.items():
        if order.kind.endswith("chat") and tag in asked_tags:
            cut = "cut and charged" if tag in charged_tags else "cut and free"
            outcomes[order.kind]["completed" if order.told else cut] += 1
    return outcomes


def recoveries_of(evidence, lapsed_holds):
    receipts = evidence.records.receipts
    settled = {receipt["request_id"] for receipt in receipts}
    expired = [chain for request_id, chain in lapsed_holds.items() if request_id not in settled]
    run_of = {receipt["chain"]["id"]: receipt["task"]["run_id"] for receipt in receipts if receipt["chain"]}
    completed = {run.id for run in evidence.records.runs if run.ending == "completed"}
    return {
        "runs resumed and completed": len(completed & set(map(run_of.get, expired))),
        "run holds expired": len(expired) - expired.count(None),
        "chat holds expired": expired.count(None),
        "answers lost and not charged": len(evidence.calls) - len(receipts),
    }


def work_missing(outcomes, kills):
    least = 1 + kills // KILLS_FOR_ONE_OF_EACH_KIND
    return [
        f"Too little work: {outcomes[kind][wanted]} {kind} ended as {wanted}, and {least} should"
        for kind, wanted in _WANTED.items()
        if outcomes[kind][wanted] < least
    ]


def shortfalls(outcomes, recoveries, kills):
    yield from work_missing(outcomes, kills)
    runs = sum((counts for kind, counts in outcomes.items() if not kind.endswith("chat")), Counter())
    if runs["abandoned"] > MOST_ABANDONED_SHARE * runs.total():
        yield f"Too little work: {runs['abandoned']} of {runs.total()} runs were abandoned"
    resumed, least = recoveries["runs resumed and completed"], 1 + kills // KILLS_FOR_ONE_RESUMED_RUN
    if resumed < least:
        yield f"Too little was interrupted: {resumed} runs were resumed and completed, and {least} should be"


def listed(counts):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"
