"""The document that `sable eval --json` prints, and that `--baseline` reads back."""

from collections.abc import Sequence
from typing import Any

from evals.client.outcomes import ModelOutcome
from evals.reports.grid import against_first, rows_of

_OUTPUT_KEYS = ("output", "tool_calls", "judge_reason")


def document(outcomes: Sequence[ModelOutcome], reasons: list[str], *, show_output: bool) -> dict[str, Any]:
    runs = [each.run if show_output else _without_outputs(each.run) for each in outcomes if each.run]
    return {"runs": runs, "ok": not reasons, "reasons": reasons} | _comparisons(outcomes)


def _comparisons(outcomes: Sequence[ModelOutcome]) -> dict[str, Any]:
    documents = [
        {"a": each.run_id, "b": outcome.run["run_id"], "paired": len(each.paired)}
        | {"fixed": each.fixed, "broken": each.broken, "p_value": each.p_value}
        for outcome, each in zip(outcomes, against_first(outcomes, rows_of(outcomes)), strict=True)
        if each and outcome.run
    ]
    return {"comparisons": documents} if documents else {}


def _without_outputs(run: dict[str, Any]) -> dict[str, Any]:
    """People keep this document as a baseline, so answers fetched for a report stay out of it."""
    results = [
        {key: value for key, value in each.items() if key not in _OUTPUT_KEYS} for each in run["results"]
    ]
    return run | {"results": results}
