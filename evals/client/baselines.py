"""Finds the run that `--baseline` names for each run to be made, before any is paid for."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from evals.client.backends import Backend, RunDocument
from evals.client.selection import Column, title_of
from evals.results.differences import Difference
from evals.results.pairing import Match, fingerprint, match_fingerprints
from sable.errors import InvalidInput
from sable.limits import MAX_SAMPLES, MAX_TASKS
from sable.reading.documents import decode_text, read_file
from sable.reading.faults import label, quoted

_RUN_ID = re.compile("run_[0-9a-f]{12,}")


@dataclass(frozen=True, slots=True)
class Baseline:
    name: str
    run: RunDocument
    matches: list[Match]

    def difference_of(self, run: RunDocument) -> Difference:
        return Difference.between(self.name, self.run, run, self.matches)


def find_baselines(
    reference: str, columns: Sequence[Column], names: Sequence[str], backend: Backend
) -> list[Baseline]:
    """`names` are those of the suites in which a label is looked for."""
    candidates = _candidates(reference, names, backend)
    whole = cache(backend.find_run)
    baselines = []
    for column in columns:
        run = _closest(column, candidates)
        run = run if "results" in run else whole(run["run_id"]) or run
        title = title_of(run["model"], run.get("variant"))
        name = label(reference) + ("" if title == column.title else f" ({title})")
        baselines.append(Baseline(name, run, _matches(run, column, name)))
    return baselines


def _candidates(reference: str, names: Sequence[str], backend: Backend) -> list[RunDocument]:
    path = Path(reference)
    if path.suffix.lower() == ".json":
        return _saved_runs(path)
    if _RUN_ID.fullmatch(reference) and (run := backend.find_run(reference)):
        return [run]
    labelled = [runs for name in names if (runs := backend.labelled(name, reference))]
    if labelled:
        return max(labelled, key=lambda runs: max(run["ran_at"] for run in runs))
    if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112  # these take any length
        return _saved_runs(path)
    raise _refusal(
        f"{quoted(reference)} is no file, run id or label of a completed run of {quoted(names[-1])}. "
        "Make a baseline with --label, or save one from --json"
    )


def _closest(column: Column, candidates: list[RunDocument]) -> RunDocument:
    """A model or variant that the baseline lacks is held to its first one, so that none goes ungated."""

    def likeness(run: RunDocument) -> tuple[bool, bool]:
        return column.model in (run["model"], run.get("suite_model")), run.get("variant") == column.variant

    return max(candidates, key=likeness)


def _matches(run: RunDocument, column: Column, name: str) -> list[Match]:
    if run["status"] != "completed":
        raise _refusal(f"the run of {name} has no score, so nothing can be compared with it")
    results = {result["index"]: result for result in run.get("results", ())}
    if not all("fingerprint" in result for result in results.values()):
        raise _refusal(f"{name} comes from a release of Sable that could not pair its cases; make it again")
    earlier = [results.get(index, {}).get("fingerprint", "") for index in range(max(results, default=0) + 1)]
    tasks = column.asked.tasks
    matches = match_fingerprints(earlier, list(map(fingerprint, tasks)), by_assertions=True)
    was_checked = {index for index, result in results.items() if result["passed"] is not None}
    is_checked = {index for index, task in enumerate(tasks) if task.assertions}
    paired = sum(i in was_checked and j in is_checked for i, j in matches)
    if not paired or 2 * paired < min(len(was_checked), len(is_checked)):
        shared = f"only {paired:,}" if paired else "none"
        raise _refusal(
            f"{name} has {shared} of these cases, so it would gate too little. "
            "If they were reworded, give each an id on both sides"
        )
    return matches


def _saved_runs(path: Path) -> list[RunDocument]:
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
    document: RunDocument = dict(saved)
    return list(document.get("runs", [document]))


def _refusal(cause: str) -> InvalidInput:
    return InvalidInput.at("--baseline", cause)
