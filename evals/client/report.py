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
TAGS_LISTED = 40


def excerpt(text: str, limit: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def describe_assertion(assertion: dict[str, Any]) -> str:
    kind, value = assertion["type"], assertion["value"]
    if expected := assertion.get("expected"):
        return f"{kind}: expected {expected}"
    # As JSON, so that the spaces and line breaks in a text show.
    return (
        f"{kind} /{with_visible_ends(value)}/"
        if value_form(kind).is_pattern
        else f"{kind} {compact_json(value)}"
    )


def brief_assertion(assertion: dict[str, Any]) -> str:
    """Plain words are short already, and are of no use cut off."""
    return excerpt(describe_assertion(assertion), 300 if "expected" in assertion else 80)


def ending_of(result: dict[str, Any]) -> str:
    """A server of release 0.1.0 sends no finish reason."""
    return {"length": " (truncated)", "content_filter": " (filtered)"}.get(
        result.get("finish_reason", ""), ""
    )


def case_title(index: int, task: Task) -> str:
    return f"Case {index + 1}{f' ({excerpt(task.id)})' if task.id else ''}: {excerpt(task.prompt)}"


def share_of(samples: Sequence[dict[str, Any]]) -> str:
    passes = sum(result["passed"] for result in samples)
    if len(samples) < 2:
        return ""
    return f" [{'flaky: ' * (0 < passes < len(samples))}{passes} of {len(samples)} samples passed]"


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
        yield case_title(index, tasks[index])
        for outcome in outcomes:
            samples = outcome.samples.get(index, [])
            yield f"  {outcome.model.ljust(width)}  {_verdict(outcome.results.get(index))}{share_of(samples)}"
            for result in samples if show_output else ():
                if len(samples) > 1:
                    yield f"    sample {result['sample'] + 1}: {'pass' if result['passed'] else 'FAIL'}"
                yield from _outputs(result)
        yield ""
    if len(indexes) > len(listed):
        yield f"{len(indexes) - len(listed)} more failed. --json, --junit and the portal list them all.\n"


def summary_lines(outcomes: Sequence[ModelOutcome]) -> Iterator[str]:
    header = ("Model", "Passed", "Rate", "95% interval", "Cost", "Against the previous run")
    yield from table([header, *map(_summary, outcomes)])
    yield from _tag_lines([outcome for outcome in outcomes if outcome.run and outcome.run.get("tags")])
    for outcome in outcomes:
        if flaky := outcome.run and outcome.run.get("flaky"):
            numbers = excerpt(", ".join(str(index + 1) for index in flaky))
            yield f"\n{outcome.model} passed some samples and failed others in these cases: {numbers}"


def _tag_lines(outcomes: Sequence[ModelOutcome]) -> Iterator[str]:
    if not outcomes:
        return
    by_tag = list(zip(*(outcome.run["tags"] for outcome in outcomes if outcome.run), strict=False))
    rows = [(excerpt(scores[0]["tag"], 40), *map(_tag_score, scores)) for scores in by_tag[:TAGS_LISTED]]
    yield ""
    yield from table([("Tag", *(outcome.model for outcome in outcomes)), *rows])
    if len(by_tag) > len(rows):
        yield f"{len(by_tag) - len(rows)} more tags. --json and the portal list them all."


def _tag_score(score: dict[str, Any]) -> str:
    interval = " to ".join(map(percent, score["ci95_bps"]))
    return f"{score['passed']}/{score['total']}  {percent(score['score_bps'])} ({interval})"


def _verdict(result: dict[str, Any] | None) -> str:
    if result is None:
        return "not scored"
    failed = "; ".join(map(brief_assertion, result["failed_assertions"]))
    return ("pass" if result["passed"] else f"FAIL  {failed}") + ending_of(result)


def _outputs(result: dict[str, Any]) -> Iterator[str]:
    calls = result.get("tool_calls") or ()
    if result.get("output") or not calls:
        yield from _quoted(result.get("output"))
    for call in calls:
        yield from _quoted(f"called {call['name']} with {call['arguments']}")
    if reason := result.get("judge_reason"):
        yield from _quoted(f"the judge: {reason}")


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
