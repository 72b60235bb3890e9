from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from catalogue.files import check_model_id
from evals.client import junit, report
from evals.client.outcomes import Gates, ModelOutcome
from evals.client.running import Follower, page_of, save_suite
from evals.client.server import DEFAULT_URL, Server
from evals.content import SuiteDraft
from evals.suitefiles import EXTENSIONS, Kind, read_suite_file
from evals.suites import warnings_of
from sable.commands import SableCommand
from sable.errors import InvalidInput, SableError
from sable.limits import MAX_NAME_CHARS
from sable.reading.fields import display_name
from sable.shutdown import shutting_down, stopping_gently
from sable.terminal import Exit


class Command(SableCommand):
    help = (
        f"Save a file of cases as your suite on SABLE_URL (default {DEFAULT_URL}), with "
        "SABLE_SESSION_TOKEN, and run it. With no gate flag, every case must pass. Exit codes: 0 good, "
        "1 a gate failed, 2 refused with nothing spent, 3 no score or no answer from the server."
    )
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help=", ".join(EXTENSIONS))
        parser.add_argument(
            "--recipe",
            metavar="NAME_OR_FILE",
            help="read FILE, or a folder or quoted glob, as this recipe's data; see `sable recipe`",
        )
        parser.add_argument(
            "--model", action="append", metavar="M", help="in place of the file's model; repeat it to compare"
        )
        parser.add_argument("--min-pass-rate", metavar="R", help="fail below this share, such as 0.8")
        parser.add_argument(
            "--fail-on-regression", action="store_true", help="fail below the previous completed run"
        )
        parser.add_argument("--show-output", action="store_true", help="print what the models answered")
        parser.add_argument("--junit", type=Path, metavar="F", help="write JUnit XML to this file")

    def run(self, **options: Any) -> Exit:
        gates = Gates.from_flags(options["min_pass_rate"], options["fail_on_regression"])
        draft = read_suite_file(options["file"], Kind.EVAL, options.get("recipe"))
        if options.get("recipe"):
            draft = _for_its_data(draft, options["file"])
        name, models = draft.name or _name_of(options["file"]), _models(options["model"], draft)
        for warning in warnings_of(draft):
            self.warn(f"Warning: {warning}")
        if options["junit"]:
            junit.prepare(options["junit"])
        server = Server.from_environment()
        # All are saved first, so that a wrong last model is refused before the first one is paid for.
        suites = [save_suite(server, replace(draft, name=name, model=model)) for model in models]
        with stopping_gently():
            outcomes = list(self._run_each(server, suites, options["show_output"]))
        self.say()
        for line in report.case_lines(draft.tasks, outcomes, show_output=options["show_output"]):
            self.say(line)
        code = self._conclude(server, outcomes, gates)
        if options["junit"]:
            options["junit"].write_bytes(junit.document(name, draft.tasks, outcomes))
        return code

    def _run_each(
        self, server: Server, suites: list[dict[str, Any]], show_output: bool
    ) -> Iterator[ModelOutcome]:
        for suite in suites:
            if shutting_down.is_set():
                yield ModelOutcome(suite["model"], refusal="Interrupted before it began.")
                continue
            follower = Follower(server, suite)
            try:
                yield ModelOutcome(suite["model"], follower.run(include_output=show_output))
            except SableError as error:
                if suite is suites[0] and follower.run_id is None:
                    raise  # nothing is spent yet
                yield ModelOutcome(suite["model"], refusal=error.message)

    def _conclude(self, server: Server, outcomes: list[ModelOutcome], gates: Gates) -> Exit:
        runs = [outcome.run for outcome in outcomes if outcome.run]
        problems = [
            f"{outcome.model} has no score. {outcome.problem}" for outcome in outcomes if outcome.problem
        ]
        faults = [
            f"{outcome.model} failed a gate: {fault}."
            for outcome in outcomes
            if outcome.run and not outcome.problem
            for fault in gates.faults(outcome.run)
        ]
        pages = [page_of(server, run) for run in runs]
        # A server of release 0.1.0 sends no notes.
        notes = [f"{run['model']}: {note}" for run in runs for note in run.get("notes", ())]
        for line in (
            *report.summary_lines(outcomes),
            "",
            *notes,
            *pages,
            *(faults + problems or ["Passed."]),
        ):
            self.say(line)
        self.emit({"runs": runs, "ok": not (faults or problems), "reasons": faults + problems})
        return Exit.INCOMPLETE if problems else Exit.FAULT_FOUND if faults else Exit.GOOD


def _models(flags: list[str] | None, draft: SuiteDraft) -> list[str]:
    if not (flags or draft.model):
        raise InvalidInput.at("--model", "is required, because the file names no model")
    try:
        return list(dict.fromkeys(map(check_model_id, flags or [draft.model or ""])))
    except ValueError as error:
        raise InvalidInput.at("--model", str(error)) from None


def _for_its_data(draft: SuiteDraft, data: Path) -> SuiteDraft:
    """A recipe serves many files, and each needs a history of its own. Its slug is for the Arena."""
    name = f"{_name_of(data)} ({draft.name})"[:MAX_NAME_CHARS] if draft.name else None
    return replace(draft, name=name, slug=None)


def _name_of(file: Path) -> str:
    try:
        return display_name(file.stem)
    except ValueError as error:
        raise InvalidInput.at("name", f"the file gives none, and its own name {error}") from None
