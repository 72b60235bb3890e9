"""The document that `sable eval --json` prints, and that `--baseline` reads back."""

from typing import Any

from evals.results.outcomes import Outcomes


def document(outcomes: Outcomes, *, show_output: bool) -> dict[str, Any]:
    # People keep this document as a baseline, so answers that were fetched for a report stay out of it.
    runs = [each.run.document(with_outputs=show_output) for each in outcomes.each if each.run]
    comparisons = [
        {"a": runs[0]["run_id"], "b": outcome.run.run_id, "paired": len(each.paired)}
        | {"fixed": each.fixed, "broken": each.broken, "p_value": each.p_value}
        for outcome, each in zip(outcomes.each, outcomes.against_first, strict=True)
        if each and outcome.run
    ]
    document = {"runs": runs, "ok": not outcomes.reasons, "reasons": outcomes.reasons}
    return document | {"comparisons": comparisons} if comparisons else document
