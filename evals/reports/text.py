"""The report for a terminal, as lines of plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.reports.words import case_title, cost_and_latency, excerpt, failure_of, points_of, share_of
from evals.results.comparison import Change, flips
from evals.results.outcomes import BaselineComparison, Outcome, Outcomes, Row
from evals.results.run_result import CaseResult, RunResult, SampleResult
from evals.results.tallies import TagScore
from sable.templatetags.formats import percent

CASES_LISTED = 25
TAGS_LISTED = 40
_RUNS_ABREAST = 2  # the scores of more would not fit a terminal
_ENDS_CHARS, _ENDS_LINES = 300, 4
_WORDS = {True: "pass", False: "FAIL", None: "not checked"}


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def case_lines(outcomes: Outcomes, *, show_output: bool, show_failing: bool = False) -> Iterator[str]:
    """The cases that some run failed or left to be read, with each verdict. With outputs, every case."""

    def cells(row: Row) -> list[tuple[Outcome, CaseResult | None, bool]]:
        """Each run that was asked the case, its result, and whether it broke since the baseline."""
        return [
            (each, each.case(index), bool(each.baseline) and each.changes.get(index) is Change.BROKEN)
            for each, index in zip(outcomes.each, row.indexes, strict=True)
            if index is not None
        ]

    wanted = [
        (number, row)
        for number, row in enumerate(outcomes.rows)
        if any(case and (show_output or not case.worst.passed) for _, case, _ in cells(row))
    ]
    if not show_output:  # what a change broke matters more than what failed before
        wanted.sort(key=lambda listed: not any(is_broken for *_, is_broken in cells(listed[1])))
    listed = wanted if show_output else wanted[:CASES_LISTED]
    width = max(len(outcome.title) for outcome in outcomes.each)
    for number, row in listed:
        yield case_title(number, row.task)
        for outcome, case, is_broken in cells(row):
            yield f"  {outcome.title.ljust(width)}  {_verdict(case)}{' [broken]' * is_broken}"
            for result in case.samples if case and (show_output or not case.is_checked) else ():
                if case and len(case.samples) > 1:
                    yield f"    sample {result.sample + 1}: {_WORDS[result.passed]}"
                yield from _outputs(result)
            if show_failing and not show_output and case and case.worst.passed is False:
                yield from _glimpse(case.worst)
        yield ""
    if len(wanted) > len(listed):
        yield f"{len(wanted) - len(listed)} more did not pass. --report, --json and --junit list them all.\n"


def summary_lines(outcomes: Outcomes) -> Iterator[str]:
    earlier = "the baseline" if any(each.baseline for each in outcomes.each) else "the previous run"
    subject = "Model / variant" if any(each.variant for each in outcomes.each) else "Model"
    header = (subject, "Passed", "Rate", "95% interval", "Cost", "Latency", f"Against {earlier}")
    yield from table([header, *map(_summary, outcomes.each)])
    yield from _comparison_lines(outcomes)
    yield from _tag_lines({each.title: each.run.tags for each in outcomes.each if each.run and each.run.tags})
    for outcome in outcomes.each:
        if outcome.run and outcome.run.flaky:
            numbers = excerpt(", ".join(str(index + 1) for index in outcome.run.flaky))
            yield f"\n{outcome.title} passed some samples and failed others in these cases: {numbers}"


def _comparison_lines(outcomes: Outcomes) -> Iterator[str]:
    rows = [
        (outcome.title, points_of(each), flips(each.fixed, each.broken, each.p_value), each.verdict)
        for outcome, each in zip(outcomes.each, outcomes.against_first, strict=True)
        if each and each.paired
    ]
    if rows:
        yield ""
        yield from table([(f"Against {outcomes.each[0].title}", "Difference", "Case by case", ""), *rows])


def _tag_lines(by_run: dict[str, Sequence[TagScore]]) -> Iterator[str]:
    scores = [{score["tag"]: _tag_score(score) for score in each} for each in by_run.values()]
    if not (tags := sorted(set[str]().union(*scores))):
        return
    cells = {tag: [each.get(tag, "-") for each in scores] for tag in tags[:TAGS_LISTED]}
    if len(by_run) <= _RUNS_ABREAST:
        rows = [("Tag", *by_run), *((excerpt(tag, 40), *cells[tag]) for tag in cells)]
    else:
        rows = [("Tag", "Model", "Passed")]
        for tag in cells:
            rows += zip([excerpt(tag, 40), *[""] * len(by_run)], by_run, cells[tag], strict=False)
    yield ""
    yield from table(rows)
    if len(tags) > len(cells):
        yield f"{len(tags) - len(cells)} more tags. --json lists them all."


def _tag_score(score: TagScore) -> str:
    interval = " to ".join(map(percent, score["ci95_bps"]))
    return f"{score['passed']}/{score['total']}  {percent(score['score_bps'])} ({interval})"


def _verdict(case: CaseResult | None) -> str:
    if case is None:
        return "not scored"
    gap = "  " if case.worst.failed_assertions else ""
    return f"{_WORDS[case.worst.passed]}{gap}{failure_of(case.worst)}{share_of(case)}"


def _outputs(result: SampleResult) -> Iterator[str]:
    if result.output or not result.tool_calls:
        yield from _quoted(result.output)
    for call in result.tool_calls or ():
        yield from _quoted(f"called {call.name} with {call.arguments}")
    if result.judge_reason:
        yield from _quoted(f"the judge: {result.judge_reason}")


def _glimpse(result: SampleResult) -> Iterator[str]:
    """A long answer is cut in the middle, since its end usually holds what was checked."""
    if (text := result.output) is None:
        return
    if len(text) > 2 * _ENDS_CHARS or text.count("\n") > 2 * _ENDS_LINES:
        start = "\n".join(text[:_ENDS_CHARS].split("\n")[:_ENDS_LINES])
        end = "\n".join(text[len(start) :][-_ENDS_CHARS:].split("\n")[-_ENDS_LINES:])
        text = f"{start}\n[… --show-output prints it whole …]\n{end}"
    yield from _outputs(replace(result, output=text))


def _quoted(output: str | None) -> list[str]:
    if not output:
        return [
            "    (empty)" if output == "" else "    (scored earlier or by a worker, so its output is gone)"
        ]
    # The bar keeps a line of output from passing for the report's, or for a command to a CI runner.
    return [f"    | {line}" for line in output.split("\n")]


def _summary(outcome: Outcome) -> tuple[str, ...]:
    run, spent = outcome.completed, cost_and_latency(outcome)
    if run is None or run.score_bps is None or run.ci95_bps is None:
        return (outcome.title, "unchecked" if run else "no score", "-", "-", *spent, "-")
    score = (f"{run.passed}/{run.total}", percent(run.score_bps), " to ".join(map(percent, run.ci95_bps)))
    return (outcome.title, *score, *spent, _change(run, outcome.baseline))


def _change(run: RunResult, baseline: BaselineComparison | None) -> str:
    if not (baseline or run.baseline_run_id):
        return "first run"
    found, has_regressed = baseline or run, baseline.fails if baseline else run.regression
    changes = flips(found.fixed, found.broken, found.p_value)
    if has_regressed and not found.broken:
        changes += "; the cases differ"
    return f"REGRESSION: {changes}" if has_regressed else changes
