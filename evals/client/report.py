"""The report that a person reads, as lines of plain text. Cases are numbered from 1, as in the portal."""

from collections.abc import Iterator, Sequence
from typing import Any

from evals.client.outcomes import ModelOutcome
from evals.content import Task
from evals.scoring.display import with_visible_ends
from evals.scoring.kinds import value_form
from sable.canonical import compact_json
from sable.money import format_usd
from sable.templatetags.formats import percent

CASES_LISTED = 25


def excerpt(text: str, limit: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def describe_assertion(assertion: dict[str, Any]) -> str:
    kind, value = assertion["type"], assertion["value"]
    # As JSON, so that the spaces and line breaks in a text show.
    return (
        f"{kind} /{with_visible_ends(value)}/"
        if value_form(kind).is_pattern
        else f"{kind} {compact_json(value)}"
    )


def ending_of(result: dict[str, Any]) -> str:
    """A server of release 0.1.0 sends no finish reason."""
    return {"length": " (truncated)", "content_filter": " (filtered)"}.get(
        result.get("finish_reason", ""), ""
    )


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def case_lines(
    tasks: Sequence[Task], outcomes: Sequence[ModelOutcome], *, show_output: bool
) -> Iterator[str]:
    """The cases that some model failed, with each model's verdict. With outputs, every scored case."""
    results = (result for outcome in outcomes for result in outcome.results.values())
    indexes = sorted({result["index"] for result in results if show_output or not result["passed"]})
    listed = indexes if show_output else indexes[:CASES_LISTED]
    width = max(len(outcome.model) for outcome in outcomes)
    for index in listed:
        yield f"Case {index + 1}: {excerpt(tasks[index].prompt)}"
        for outcome in outcomes:
            result = outcome.results.get(index)
            yield f"  {outcome.model.ljust(width)}  {_verdict(result)}"
            if show_output and result:
                yield from _quoted(result.get("output"))
        yield ""
    if len(indexes) > len(listed):
        yield f"{len(indexes) - len(listed)} more failed. --json, --junit and the portal list them all.\n"


def summary_lines(outcomes: Sequence[ModelOutcome]) -> Iterator[str]:
    header = ("Model", "Passed", "Rate", "95% interval", "Cost", "Against the previous run")
    return table([header, *map(_summary, outcomes)])


def _verdict(result: dict[str, Any] | None) -> str:
    if result is None:
        return "not scored"
    failed = "; ".join(excerpt(describe_assertion(item)) for item in result["failed_assertions"])
    return ("pass" if result["passed"] else f"FAIL  {failed}") + ending_of(result)


def _quoted(output: str | None) -> list[str]:
    if not output:
        return ["    (empty)" if output == "" else "    (a worker scored this case, so its output is gone)"]
    # The bar keeps a line of output from passing for the report's, or for a command to a CI runner.
    return [f"    | {line}" for line in output.split("\n")]


def _summary(outcome: ModelOutcome) -> tuple[str, ...]:
    run = outcome.run
    cost = format_usd(run["cost_micro_usd"]) if run else "-"
    if run is None or outcome.problem:
        return (outcome.model, "no score", "-", "-", cost, "-")
    interval = " to ".join(map(percent, run["ci95_bps"]))
    return (
        outcome.model,
        f"{run['passed']}/{run['total']}",
        percent(run["score_bps"]),
        interval,
        cost,
        _change(run),
    )


def _change(run: dict[str, Any]) -> str:
    if run["baseline_run_id"] is None:
        return "first run"
    flips = f"{len(run['fixed'])} fixed, {len(run['broken'])} broken"
    if run["fixed"] or run["broken"]:
        flips += f", p = {run['p_value']:.2g}"
    return f"REGRESSION: {flips}" if run["regression"] else flips
