"""Finds the run that `--baseline` names for each run to be made, before any is paid for."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from evals.client.backends import Backend
from evals.client.selection import Column
from evals.results.comparison import pairs_of
from evals.results.outcomes import BaselineComparison, Outcome, title_of
from evals.results.pairing import Match, fingerprint, match_fingerprints
from evals.results.tallies import TaskVerdicts, verdicts_by_task
from sable.errors import InvalidInput
from sable.limits import MAX_SAMPLES, MAX_TASKS
from sable.reading.documents import decode_text, read_file
from sable.reading.faults import label, quoted

_RUN_ID = re.compile("run_[0-9a-f]{12,}")
_FACTS = ("run_id", "model", "status", "suite_model", "variant", "ran_at", "scorer")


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
    fingerprints: Mapping[int, str] = field(default_factory=dict)  # by case; empty if they are not at hand
    verdicts: TaskVerdicts = field(default_factory=dict)

    @classmethod
    def of(cls, run: Mapping[str, Any]) -> "_Earlier":
        results, samples = run.get("results", ()), run.get("samples", 1)
        checked = (each for each in results if each["passed"] is not None)
        by_call = {each["index"] * samples + each.get("sample", 0): each["passed"] for each in checked}
        fingerprints = {each["index"]: each["fingerprint"] for each in results if "fingerprint" in each}
        facts = {key: run[key] for key in _FACTS if key in run}
        return cls(**facts, fingerprints=fingerprints, verdicts=verdicts_by_task(by_call, samples))


@dataclass(frozen=True, slots=True)
class Baseline:
    title: str
    earlier: _Earlier
    matches: list[Match]

    def compared_with(self, outcome: Outcome) -> Outcome:
        """The outcome with its run compared with this baseline, in place of the suite's previous run."""
        if not (run := outcome.completed):
            return outcome
        earlier, pairs = self.earlier, pairs_of(self.earlier.verdicts, run.verdicts, self.matches)
        found = BaselineComparison(pairs, True, self.title, earlier.run_id, earlier.ran_at)
        run = replace(run, baseline_run_id=earlier.run_id, regression=found.difference < 0)
        run = replace(run, fixed=found.fixed, broken=found.broken, p_value=found.p_value)
        if earlier.scorer and earlier.scorer != run.scorer:
            scorers = f"The baseline was scored by {label(earlier.scorer)} and this run by {run.scorer}"
            run = replace(run, notes=[*run.notes, f"{scorers}, which may explain a difference."])
        return replace(outcome, run=run, baseline=found)


def find_baselines(
    reference: str, columns: Sequence[Column], names: Sequence[str], backend: Backend
) -> list[Baseline]:
    """`names` are those of the suites in which a label is looked for."""
    candidates = _candidates(reference, names, backend)
    find_run = cache(backend.find_run)
    baselines = []
    for column in columns:
        run = _closest(column, candidates)
        if not run.fingerprints and _RUN_ID.fullmatch(run.run_id) and (whole := find_run(run.run_id)):
            run = _Earlier.of(whole.document())
        title = title_of(run.model, run.variant)
        name = label(reference) + ("" if title == column.title else f" ({title})")
        baselines.append(Baseline(name, run, _matches(run, column, name)))
    return baselines


def _candidates(reference: str, names: Sequence[str], backend: Backend) -> list[_Earlier]:
    path = Path(reference)
    if path.suffix.lower() == ".json":
        return _saved_runs(path)
    if _RUN_ID.fullmatch(reference) and (run := backend.find_run(reference)):
        return [_Earlier.of(run.document())]
    labelled = [runs for name in names if (runs := backend.labelled(name, reference))]
    if labelled:
        latest = max(labelled, key=lambda runs: max(run.ran_at for run in runs))
        return [_Earlier.of(run.document()) for run in latest]
    if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112  # these take any length
        return _saved_runs(path)
    raise _refusal(
        f"{quoted(reference)} is no file, run id or label of a completed run of {quoted(names[-1])}. "
        "Make a baseline with --label, or save one from --json"
    )


def _closest(column: Column, candidates: list[_Earlier]) -> _Earlier:
    """A model or variant that the baseline lacks is held to its first one, so that none goes ungated."""

    def likeness(run: _Earlier) -> tuple[bool, bool]:
        return column.model in (run.model, run.suite_model), run.variant == column.variant

    return max(candidates, key=likeness)


def _matches(run: _Earlier, column: Column, name: str) -> list[Match]:
    if run.status != "completed":
        raise _refusal(f"the run of {name} has no score, so nothing can be compared with it")
    if not run.fingerprints:
        raise _refusal(f"{name} lacks the fingerprints that pair its cases with these; make it again")
    earlier = [run.fingerprints.get(index, "") for index in range(max(run.fingerprints) + 1)]
    tasks = column.asked.tasks
    matches = match_fingerprints(earlier, list(map(fingerprint, tasks)), by_assertions=True)
    is_checked = {index for index, task in enumerate(tasks) if task.assertions}
    paired = sum(i in run.verdicts and j in is_checked for i, j in matches)
    if not paired or 2 * paired < min(len(run.verdicts), len(is_checked)):
        shared = f"only {paired:,}" if paired else "none"
        raise _refusal(
            f"{name} has {shared} of these cases, so it would gate too little. "
            "If they were reworded, give each an id on both sides"
        )
    return matches


def _saved_runs(path: Path) -> list[_Earlier]:
    from pydantic import Field, TypeAdapter, ValidationError  # slow to import

    class Result(TypedDict):
        index: Annotated[int, Field(ge=0, lt=MAX_TASKS)]
        sample: NotRequired[Annotated[int, Field(ge=0, lt=MAX_SAMPLES)]]
        passed: bool | None
        fingerprint: NotRequired[str]

    class Run(TypedDict):
        run_id: str
        model: str
        ran_at: NotRequired[str]
        scorer: NotRequired[str]
        suite_model: NotRequired[str]
        variant: NotRequired[str | None]
        status: Literal["queued", "running", "completed", "failed"]
        samples: NotRequired[Annotated[int, Field(ge=1, le=MAX_SAMPLES)]]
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
