"""The phrases that the terminal, the HTML report and JUnit share. Cases are numbered from 1."""

from collections.abc import Iterator

from evals.content import Task
from evals.results.comparison import Change, Comparison, flips
from evals.results.outcomes import BaselineComparison, Outcome, Outcomes
from evals.results.run_result import CaseResult, FailedAssertion, SampleResult
from evals.scoring.display import with_visible_ends
from evals.scoring.kinds import value_form
from sable.canonical import compact_json
from sable.money import column_usd, format_usd

ENDINGS = {"length": "truncated", "content_filter": "filtered"}


def excerpt(text: str, limit: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def case_title(index: int, task: Task) -> str:
    return f"Case {index + 1}{f' ({excerpt(task.id)})' if task.id else ''}: {excerpt(task.prompt)}"


def describe_assertion(assertion: FailedAssertion) -> str:
    if assertion.expected:
        return f"{assertion.type}: expected {assertion.expected}"
    if value_form(assertion.type).is_pattern:
        return f"{assertion.type} /{with_visible_ends(str(assertion.value))}/"
    return f"{assertion.type} {compact_json(assertion.value)}"  # as JSON, spaces and line breaks show


def brief_assertion(assertion: FailedAssertion) -> str:
    """Plain words are short already, and are of no use cut off."""
    return excerpt(describe_assertion(assertion), 300 if assertion.expected else 80)


def failure_of(result: SampleResult) -> str:
    ending = ENDINGS.get(result.finish_reason)
    return "; ".join(map(brief_assertion, result.failed_assertions)) + (f" ({ending})" if ending else "")


def share_of(case: CaseResult) -> str:
    if len(case.samples) < 2 or not case.is_checked:
        return ""
    return f" [{'flaky: ' * case.is_flaky}{case.passes} of {len(case.samples)} samples passed]"


def points_of(comparison: Comparison) -> str:
    return f"{float(100 * comparison.difference):+.2f} points"


def drop_of(baseline: BaselineComparison) -> str:
    words = f"{flips(baseline.fixed, baseline.broken, baseline.p_value)} ({points_of(baseline)})"
    before, after = (f"{float(100 * passed / asked):.2f}%" for passed, asked in baseline.scores)
    return words + f", and the whole score went from {before} to {after}" * baseline.is_partial


def cost_of(micro_usd: int | None) -> str:
    return "unknown" if micro_usd is None else format_usd(micro_usd)


def cost_in_column(micro_usd: int | None) -> str:
    return "unknown" if micro_usd is None else column_usd(micro_usd)


def duration_of(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def cost_and_latency(outcome: Outcome) -> tuple[str, str]:
    if not outcome.run:
        return "-", "-"
    return cost_in_column(outcome.run.cost_micro_usd), duration_of(outcome.run.median_latency_ms)


def notes_of(outcomes: Outcomes) -> Iterator[tuple[str, str]]:
    """Each with the title of the run that it is about."""
    for outcome, from_first in zip(outcomes.each, outcomes.against_first, strict=True):
        compared = (note for each in (from_first, outcome.baseline) if each for note in each.notes)
        yield from ((outcome.title, note) for note in dict.fromkeys([*_notes_on(outcome), *compared]))


def _notes_on(outcome: Outcome) -> Iterator[str]:
    if not (run := outcome.run):
        return
    yield from run.notes
    if run.unchecked:
        count = run.unchecked // run.samples
        yield f"Cases with no assertions are outside the score and the gates: {count:,}."
    if (baseline := outcome.baseline) is None:
        return
    changes = [pair.change for pair in baseline.pairs]
    added, removed = changes.count(Change.ADDED), changes.count(Change.REMOVED)
    when = f", run at {excerpt(baseline.ran_at)}," if baseline.ran_at else ""
    others = f"; {added:,} are only here, and {removed:,} only there" if added or removed else ""
    yield f"Compared with {baseline.title}{when} on {len(baseline.paired):,} shared cases{others}."
    if baseline.drop > 0 and not baseline.fails:
        yield f"--allow-drop lets this drop pass: {drop_of(baseline)}."
