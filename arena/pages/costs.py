"""A closed run's cost, split between its answers and its judge, for whom the house always pays."""

import json

from arena.models import Run


def split_cost(run: Run) -> dict[str, int]:
    judge = 0
    if run.terms["judge"]["llm"]:
        # The search only narrows what is parsed.
        payloads = run.chain.receipts.filter(payload__contains='"judge"').values_list("payload", flat=True)
        calls = map(json.loads, payloads.iterator())
        judge = sum(call["cost_micro_usd"] for call in calls if call["task"]["role"] == "judge")
    return {"answers_micro_usd": run.cost_micro_usd - judge, "judge_micro_usd": judge}
