"""The report that a person reads, as lines of plain text. Cases are numbered from 1, as in the portal."""

from collections.abc import Iterator, Sequence
from typing import Any

from evals.client.outcomes import ModelOutcome
from evals.content import Task
from evals.reports.grid import against_first, rows_of
from evals.results.differences import Difference, flips
from evals.results.pairing import Change
from evals.scoring.display import with_visible_ends
from evals.scoring.kinds import value_form
from sable.canonical import compact_json
from sable.money import column_usd, format_usd
from sable.templatetags.formats import percent

CASES_LISTED = 25
TAGS_LISTED = 40
ENDINGS = {"length": "truncated", "content_filter": "filtered"}
_RUNS_ABREAST = 2  # the scores of more would not fit a terminal
_WORDS = {True: "pass", False: "FAIL", None: "not checked"}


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
    ending = ENDINGS.get(result.get("finish_reason", ""))
    return f" ({ending})" if ending else ""


def case_title(index: int, task: Task) -> str:
    return f"Case {index + 1}{f' ({excerpt(task.id)})' if task.id else ''}: {excerpt(task.prompt)}"


def share_of(samples: Sequence[dict[str, Any]]) -> str:
    if len(samples) < 2 or samples[0]["passed"] is None:
        return ""
    passes = sum(result["passed"] for result in samples)
    return f" [{'flaky: ' * (0 < passes < len(samples))}{passes} of {len(samples)} samples passed]"


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def cost_of(micro_usd: int | None) -> str:
    return "unknown" if micro_usd is None else format_usd(micro_usd)


def cost_in_column(micro_usd: int | None) -> str:
    return "unknown" if micro_usd is None else column_usd(micro_usd)


def duration_of(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def case_lines(
    tasks: Sequence[Task], outcomes: Sequence[ModelOutcome], *, show_output: bool
) -> Iterator[str]:
    """The cases that some run failed or left to be read, with each verdict. With outputs, every case.

    `tasks` serve outcomes that lack their own, as those made by programs for release 0.1.0 do.
    """
    wanted = []
    for number, row in enumerate(rows_of(outcomes, tasks)):
        cells = [
            (outcome, index)
            for outcome, index in zip(outcomes, row.indexes, strict=True)
            if index is not None
        ]
        results = [outcome.results[index] for outcome, index in cells if index in outcome.results]
        if any(show_output or not result["passed"] for result in results):
            wanted.append((number, row.task, cells))
    if not show_output:  # what a change broke matters more than what failed before
        wanted.sort(key=lambda case: not any(_is_broken(outcome, index) for outcome, index in case[2]))
    listed = wanted if show_output else wanted[:CASES_LISTED]
    width = max(len(outcome.title) for outcome in outcomes)
    for number, task, cells in listed:
        yield case_title(number, task)
        for outcome, index in cells:
            samples, broke = outcome.samples.get(index, []), " [broken]" * _is_broken(outcome, index)
            verdict = _verdict(outcome.results.get(index))
            yield f"  {outcome.title.ljust(width)}  {verdict}{share_of(samples)}{broke}"
            for result in samples:
                if show_output or result["passed"] is None:
                    if len(samples) > 1:
                        yield f"    sample {result['sample'] + 1}: {_WORDS[result['passed']]}"
                    yield from _outputs(result)
        yield ""
    if len(wanted) > len(listed):
        yield f"{len(wanted) - len(listed)} more did not pass. --report, --json and --junit list them all.\n"


def _is_broken(outcome: ModelOutcome, index: int) -> bool:
    return outcome.baseline is not None and index in outcome.baseline.broken_set


def summary_lines(outcomes: Sequence[ModelOutcome]) -> Iterator[str]:
    against = (
        "Against the baseline" if any(each.baseline for each in outcomes) else "Against the previous run"
    )
    subject = "Model / variant" if any(outcome.variant for outcome in outcomes) else "Model"
    header = (subject, "Passed", "Rate", "95% interval", "Cost", "Latency", against)
    yield from table([header, *map(_summary, outcomes)])
    yield from _difference_lines(outcomes)
    yield from _tag_lines([outcome for outcome in outcomes if outcome.run and outcome.run.get("tags")])
    for outcome in outcomes:
        if flaky := outcome.run and outcome.run.get("flaky"):
            numbers = excerpt(", ".join(str(index + 1) for index in flaky))
            yield f"\n{outcome.title} passed some samples and failed others in these cases: {numbers}"


def notes_of(outcome: ModelOutcome) -> Iterator[str]:
    if not outcome.run:
        return
    yield from outcome.run.get("notes", ())  # a server of release 0.1.0 sends none
    if unchecked := outcome.run.get("unchecked"):
        count = unchecked // outcome.run["samples"]
        yield f"Cases with no assertions are outside the score and the gates: {count:,}."
    if (baseline := outcome.baseline) is None:
        return
    added, removed = baseline.count(Change.ADDED), baseline.count(Change.REMOVED)
    when = f", run at {excerpt(baseline.ran_at)}," if baseline.ran_at else ""
    shared = f"Compared with {baseline.against}{when} on {len(baseline.paired):,} shared cases"
    yield (
        f"{shared}; {added:,} are only here, and {removed:,} only there."
        if added or removed
        else f"{shared}."
    )
    if baseline.gained < 0 and not baseline.is_significant_drop:
        yield "The drop is too small to tell from chance, so only --fail-on-regression fails it."


def _difference_lines(outcomes: Sequence[ModelOutcome]) -> Iterator[str]:
    differences = against_first(outcomes, rows_of(outcomes)) if len(outcomes) > 1 else [None]
    rows = [
        (
            outcome.title,
            f"{each.points:+.2f} points",
            flips(each.fixed, each.broken, each.p_value),
            verdict_of(each),
        )
        for outcome, each in zip(outcomes, differences, strict=True)
        if each and each.paired
    ]
    if rows:
        yield ""
        yield from table([(f"Against {outcomes[0].title}", "Difference", "Case by case", ""), *rows])


def verdict_of(difference: Difference) -> str:
    if not difference.is_significant:
        return "could be chance" if difference.fixed or difference.broken else "the same"
    return "better" if len(difference.fixed) > len(difference.broken) else "worse"


def _tag_lines(outcomes: Sequence[ModelOutcome]) -> Iterator[str]:
    scores = [{score["tag"]: score for score in outcome.run["tags"]} for outcome in outcomes if outcome.run]
    if not (tags := sorted({tag for each in scores for tag in each})):
        return
    titles, listed = [outcome.title for outcome in outcomes], tags[:TAGS_LISTED]
    cells = {tag: [_tag_score(each[tag]) if tag in each else "-" for each in scores] for tag in listed}
    if len(outcomes) <= _RUNS_ABREAST:
        rows = [("Tag", *titles), *((excerpt(tag, 40), *cells[tag]) for tag in listed)]
    else:
        rows = [("Tag", "Model", "Passed")]
        for tag in listed:
            rows += zip([excerpt(tag, 40), *[""] * len(titles)], titles, cells[tag], strict=False)
    yield ""
    yield from table(rows)
    if len(tags) > len(listed):
        yield f"{len(tags) - len(listed)} more tags. --json lists them all."


def _tag_score(score: dict[str, Any]) -> str:
    interval = " to ".join(map(percent, score["ci95_bps"]))
    return f"{score['passed']}/{score['total']}  {percent(score['score_bps'])} ({interval})"


def _verdict(result: dict[str, Any] | None) -> str:
    if result is None:
        return "not scored"
    failed = "; ".join(map(brief_assertion, result["failed_assertions"]))
    return f"{_WORDS[result['passed']]}  {failed}".rstrip() + ending_of(result)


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
    spent = (cost_in_column(run["cost_micro_usd"]) if run else "-", duration_of(outcome.latency_ms))
    if run is None or outcome.problem or not run["total"]:
        return (outcome.title, "no score" if outcome.problem else "unchecked", "-", "-", *spent, "-")
    score = (f"{run['passed']}/{run['total']}", percent(run["score_bps"]))
    return (outcome.title, *score, " to ".join(map(percent, run["ci95_bps"])), *spent, _change(run))


def _change(run: dict[str, Any]) -> str:
    if run["baseline_run_id"] is None:
        return "first run"
    changes = flips(run["fixed"], run["broken"], run["p_value"])
    if run["regression"] and not run["broken"]:
        changes += "; the cases differ"
    return f"REGRESSION: {changes}" if run["regression"] else changes
