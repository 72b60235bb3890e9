"""Finds the run that a gate compares each run with, before any is paid for."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import eq
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from evals.client.backends import Backend
from evals.client.flags import Flags
from evals.client.selection import Column
from evals.content import Metric, Task
from evals.results.case_results import points_in
from evals.results.comparison import pairs_of
from evals.results.outcomes import AllowedDrop, BaselineComparison, Outcome, title_of
from evals.results.pairing import Match, fingerprint, former_variant, match_fingerprints
from evals.results.tallies import TaskPoints, TaskVerdicts, verdicts_by_task
from evals.runs.notes import notes_on_metrics
from sable.errors import InvalidInput
from sable.limits import MAX_SAMPLES, MAX_TASKS, WHOLE_PPB
from sable.reading.documents import decode_text, read_file
from sable.reading.faults import label, quoted

_RUN_ID = re.compile("run_[0-9a-f]{12,}")
_RENAMED = "If you renamed the file, `name: OLD_NAME` in a suite file keeps its history."
_FACTS = ("run_id", "model", "status", "suite_model", "variant", "ran_at", "scorer", "metric")


@dataclass(frozen=True, slots=True)
class _Earlier:
    """As much of a run as a comparison needs. A saved file need hold no more."""

    run_id: str
    model: str
    status: str
    suite_model: str | None = None
    variant: str | None = None
    ran_at: str | None = None
    scorer: str | None = None
    metric: str = Metric.PASS.value
    fingerprints: Mapping[int, str] = field(default_factory=dict)  # by case; empty if they are not at hand
    verdicts: TaskVerdicts = field(default_factory=dict)
    points: TaskPoints = field(default_factory=dict)
    tagged: Mapping[str, int] = field(default_factory=dict)  # how many cases have each tag

    @classmethod
    def of(cls, run: Mapping[str, Any]) -> "_Earlier":
        results, samples = run.get("results", ()), run.get("samples", 1)
        checked = (each for each in results if each["passed"] is not None)
        by_call = {each["index"] * samples + each.get("sample", 0): each for each in checked}
        verdicts = verdicts_by_task({call: each["passed"] for call, each in by_call.items()}, samples)
        earned = {call: points_in(each)["points_ppb"] for call, each in by_call.items()}
        fingerprints = {each["index"]: each["fingerprint"] for each in results if "fingerprint" in each}
        facts = {key: run[key] for key in _FACTS if key in run}
        tagged = {each["tag"]: each["total"] // samples for each in run.get("tags", ())}
        return cls(
            **facts,
            fingerprints=fingerprints,
            verdicts=verdicts,
            points=verdicts_by_task(earned, samples),
            tagged=tagged,
        )

    def is_of(self, model: str) -> bool:
        return model in (self.model, self.suite_model)


@dataclass(frozen=True, slots=True)
class Baseline:
    title: str
    earlier: _Earlier
    matches: list[Match]
    allowed_drop: AllowedDrop
    is_named: bool  # --baseline chose it, so the run's own fields describe this comparison

    def compared_with(self, outcome: Outcome) -> Outcome:
        if not (run := outcome.completed):
            return outcome
        earlier = self.earlier
        points = (earlier.points, run.points) if run.is_by_mean else None
        pairs = pairs_of(earlier.verdicts, run.verdicts, self.matches, points)
        found = BaselineComparison(pairs, True, self.title, earlier.run_id, earlier.ran_at, self.allowed_drop)
        if self.is_named:
            run = replace(run, baseline_run_id=earlier.run_id, regression=found.drop > 0)
            run = replace(run, fixed=found.fixed, broken=found.broken, p_value=found.p_value)
        if earlier.scorer and earlier.scorer != run.scorer:
            scorers = f"The baseline was scored by {label(earlier.scorer)} and this run by {run.scorer}"
            run = replace(run, notes=[*run.notes, f"{scorers}, which may explain a difference."])
        notes = dict.fromkeys([*run.notes, *notes_on_metrics(earlier.metric, run.metric)])
        return replace(outcome, run=replace(run, notes=list(notes)), baseline=found)


def find_baselines(
    flags: Flags,
    columns: Sequence[Column],
    own: Mapping[str, Sequence[str]],
    backend: Backend,
    *,
    is_narrowed: bool,
) -> list[Baseline]:
    """`own` has the ids of the file's suites by name: the whole file's, and any --tag or --limit's."""
    reference, find_run = flags.baseline, cache(backend.find_run)
    candidates = _named(reference, own, backend) if reference else _accepted(None, own, backend)
    baselines = []
    for column in columns:
        is_a_target = bool(flags.targets) and column.model not in flags.models
        earlier = _runs_of_target(column, columns, candidates) if is_a_target else []
        earlier = earlier or [run for run in candidates if run.is_of(column.model)]
        if not (reference or earlier):
            cause = (
                f"there is no earlier run of this file on {column.model} to compare with. "
                f"Run it once without this flag; on a fresh CI machine, give a --baseline. {_RENAMED}"
            )
            raise InvalidInput.at("--fail-on-regression", cause)
        subjects = list(dict.fromkeys(run.model for run in candidates))
        is_added = any(_is_same_function(subjects[0], each.model) for each in columns)
        if is_a_target and not earlier and len(subjects) > 1 and not is_added:
            names = ", ".join(map(label, subjects[:10]))
            raise _refusal(f"has runs of {names}, and {column.model} could be any of them. Label a run of it")
        run = _counterpart(column, earlier or candidates)
        if not run.fingerprints and _RUN_ID.fullmatch(run.run_id) and (whole := find_run(run.run_id)):
            run = _Earlier.of(whole.document())
        title = title_of(run.model, run.variant)
        name = label(reference) if reference else run.run_id
        name += "" if title == column.title else f" ({title})"
        try:
            matches = _matches(run, column, flags if is_narrowed else None)
        except ValueError as error:
            raise InvalidInput.at(
                "--baseline" if reference else "--fail-on-regression", f"{name} {error}"
            ) from None
        baselines.append(Baseline(name, run, matches, flags.gates.allowed_drop, bool(reference)))
    return baselines


def _runs_of_target(
    column: Column, columns: Sequence[Column], candidates: Sequence[_Earlier]
) -> list[_Earlier]:
    """Newest first, under any name: a command's `./app.py:answer` is a test's `app:answer`."""
    others = {each.model for each in columns} - {column.model}
    runs = [
        run for run in candidates if run.model not in others and _is_same_function(run.model, column.model)
    ]
    surest = [run for run in runs if _steps_to(run.model) == _steps_to(column.model)]
    return sorted(surest or runs, key=lambda run: run.ran_at or "", reverse=True)


def _is_same_function(a: str, b: str) -> bool:
    """One name may start higher up, as `src/shop/app.py:answer` does beside `shop.app:answer`."""
    return a == b or ("://" not in a + b and all(map(eq, _steps_to(a)[::-1], _steps_to(b)[::-1])))


def _steps_to(function: str) -> list[str]:
    return re.findall(r"[^./\\:]+", function.replace(".py:", ":"))


def _counterpart(column: Column, candidates: Sequence[_Earlier]) -> _Earlier:
    """A model or variant that the baseline lacks is compared with its first, so that none goes ungated."""
    by_variant: dict[str, _Earlier] = {}
    for run in candidates:
        by_variant.setdefault(run.variant or "", run)
    before = list(by_variant)
    former = former_variant(column.variant or "", list(column.suite.each_variant()), before)
    return by_variant[before[0] if former is None else former]


def _named(reference: str, own: Mapping[str, Sequence[str]], backend: Backend) -> list[_Earlier]:
    path = Path(reference)
    if path.suffix.lower() == ".json":
        return _saved_runs(path)
    if _RUN_ID.fullmatch(reference) and (run := backend.find_run(reference)):
        return [_Earlier.of(run.document())]
    if labelled := _accepted(reference, own, backend):
        return labelled
    if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112  # these take any length
        return _saved_runs(path)
    raise _refusal(
        f"{quoted(reference)} is no file, run id or label of an accepted run of this file. "
        f"Make a baseline with --label, or save one from --json. {_RENAMED}"
    )


def _accepted(with_label: str | None, own: Mapping[str, Sequence[str]], backend: Backend) -> list[_Earlier]:
    """The latest run of each model and variant.

    With --tag or --limit, runs of that selection and of the whole file both count. The newer come first.
    """
    groups = []
    for name, suite_ids in own.items():
        latest = backend.latest_accepted(name, with_label) if suite_ids else []
        runs = [run for run in latest if run.suite_id in suite_ids]
        # A monitored suite and its copy have one model. The copy comes first, since commands run there.
        chosen: dict[str, str] = {}
        for run in sorted(runs, key=lambda run: suite_ids.index(run.suite_id)):
            chosen.setdefault(run.suite_model, run.suite_id)
        groups.append([run for run in runs if run.suite_id == chosen[run.suite_model]])
    groups.sort(key=lambda runs: max((run.ran_at for run in runs), default=""), reverse=True)
    return [_Earlier.of(run.document()) for runs in groups for run in runs]


def _matches(run: _Earlier, column: Column, narrowing: Flags | None) -> list[Match]:
    """Raises ValueError with what the baseline lacks. `narrowing` is given if it left out any case."""
    if run.status != "completed":
        raise ValueError("has no score, so nothing can be compared with it")
    if not run.fingerprints:
        raise ValueError("lacks the fingerprints that pair its cases with these; make it again")
    earlier = [run.fingerprints.get(index, "") for index in range(max(run.fingerprints) + 1)]
    tasks = column.asked.tasks
    matches = match_fingerprints(earlier, list(map(fingerprint, tasks)), by_assertions=True)
    is_checked = {index for index, task in enumerate(tasks) if task.assertions}
    paired = [tasks[j] for i, j in matches if i in run.verdicts and j is not None and j in is_checked]
    wanted = len(run.verdicts)
    if narrowing:  # count only the baseline's cases that the same flags would keep
        wanted = min(wanted, narrowing.limit or wanted)
        if narrowing.tags:
            wanted = min(wanted, _most_with_any(narrowing.tags, run, paired) or len(is_checked))
    if not paired or 2 * len(paired) < wanted:
        raise ValueError(
            f"has {f'only {len(paired):,}' if paired else 'none'} of these cases among its {wanted:,}, so "
            "it would gate too little. If they were reworded, give each an id on both sides; if they were "
            "removed on purpose, make a new baseline by a run without this flag"
        )
    return [(i, j) for i, j in matches if j is not None or wanted == len(run.verdicts)]


def _most_with_any(tags: Sequence[str], run: _Earlier, paired: Sequence[Task]) -> int:
    """A run keeps only a count for each tag, so an overlap is known only for cases that are still here."""
    counts = {tag: run.tagged[tag] for tag in tags if tag in run.tagged}
    counted_again = sum(max(0, len(counts.keys() & task.tags) - 1) for task in paired)
    return max([sum(counts.values()) - counted_again, *counts.values()])


def _saved_runs(path: Path) -> list[_Earlier]:
    from pydantic import Field, TypeAdapter, ValidationError  # slow to import

    class Result(TypedDict):
        index: Annotated[int, Field(ge=0, lt=MAX_TASKS)]
        sample: NotRequired[Annotated[int, Field(ge=0, lt=MAX_SAMPLES)]]
        passed: bool | None
        points_ppb: NotRequired[Annotated[int, Field(ge=0, le=WHOLE_PPB)] | None]
        fingerprint: NotRequired[str]

    class Tag(TypedDict):
        tag: str
        total: int

    class Run(TypedDict):
        run_id: str
        model: str
        ran_at: NotRequired[str]
        scorer: NotRequired[str]
        metric: NotRequired[str]
        suite_model: NotRequired[str]
        variant: NotRequired[str | None]
        status: Literal["queued", "running", "completed", "failed"]
        samples: NotRequired[Annotated[int, Field(ge=1, le=MAX_SAMPLES)]]
        tags: NotRequired[list[Tag]]
        results: list[Result]

    class Saved(TypedDict):
        runs: Annotated[list[Run], Field(min_length=1)]

    try:
        text = decode_text(read_file(path))
        saved = TypeAdapter[Saved | Run](Saved | Run).validate_json(text, strict=True)
    except InvalidInput as error:
        raise _refusal(error.message) from None
    except ValidationError:
        fault = "does not hold the runs that `sable eval --json` prints" if text.strip() else "is empty"
        raise _refusal(f"{quoted(str(path))} {fault}") from None
    document: dict[str, Any] = dict(saved)
    return list(map(_Earlier.of, document.get("runs", [document])))


def _refusal(cause: str) -> InvalidInput:
    return InvalidInput.at("--baseline", cause)
