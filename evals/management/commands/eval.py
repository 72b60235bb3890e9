from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals.client import preview, series
from evals.client.backends import Backend, RunOptions, Saving
from evals.client.baselines import Baseline, find_baselines
from evals.client.choosing import chosen_judge, chosen_reach, chosen_server, judge_required
from evals.client.flags import Flags, add_flags
from evals.client.selection import Column, columns_of, narrowed, overridden, suites_by_model
from evals.client.server import DEFAULT_URL
from evals.client.sources import Source
from evals.content import SuiteDraft
from evals.reports import json_report, junit, text
from evals.reports.words import notes_of
from evals.results.outcomes import Outcome, Outcomes
from evals.suitefiles import Kind, read_suite_file
from evals.suitefiles.tasks import NO_ASSERTIONS
from evals.suites.saving import warnings_of
from sable.background.shutdown import stopping_gently
from sable.errors import ErrorClass, Fault, InvalidInput, SableError
from sable.limits import KIB, MAX_NAME_CHARS, MIB
from sable.management.base import SableCommand
from sable.management.terminal import Exit
from sable.output_files import check_outputs, keeping_room, replacing
from sable.reading.documents import noting_reads
from sable.reading.fields import display_name


class Command(SableCommand):
    help = (
        "Score a file of cases. It calls the models itself, with your own keys, unless SABLE_SESSION_TOKEN "
        f"is set: then it runs on SABLE_URL (default {DEFAULT_URL}). With no gate flag, every case must "
        "pass. Exit codes: 0 good, 1 a gate failed, 2 refused or wrongly set up, 3 no score or no answer."
    )
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        add_flags(parser)

    def run(self, **options: Any) -> Exit:
        flags = Flags.checked(options)
        with noting_reads() as inputs:
            whole, source = self._read(options, flags), Source.of(options["file"])
            draft = narrowed(whole, flags.tags, flags.limit)
            backend, suites = self._backend(suites_by_model(draft, flags.models), flags, options)
            columns = [column for suite in suites for column in columns_of(suite)]
            _check_gates_can_judge(columns, flags, options)
            own_suites = cache(lambda name: source.own_suites(name, whole, backend))
            baselines = []
            if flags.gates.compares:
                own = {each.name or "": own_suites(each.name) for each in (draft, whole)}
                baselines = find_baselines(flags, columns, own, backend, is_narrowed=draft is not whole)
        check_outputs({f"--{name}": options[name] for name in ("junit", "report", "answers")}, inputs)
        if options.get("dry_run"):
            return self._preview(columns, [ceiling for suite in suites for ceiling in backend.quote(suite)])
        # All are checked first, so that a wrong last model is refused before the first one is paid for.
        for suite in suites:
            backend.prepare(
                suite,
                Saving(str(source), own_suites(draft.name)),
                is_limited=flags.max_cost_micro_usd is not None,
            )
        outcomes = self._make_runs(backend, columns, flags, options, has_history=bool(own_suites(draft.name)))
        if baselines:
            outcomes = list(map(Baseline.compared_with, baselines, outcomes))
            # All or none: accepting one run would change which baseline a retry finds for the others.
            if all(outcome.baseline and not outcome.baseline.fails for outcome in outcomes):
                outcomes = [self._accepted(outcome, backend) for outcome in outcomes]
        outcomes = [replace(outcome, faults=list(flags.gates.faults(outcome))) for outcome in outcomes]
        return self._conclude(draft.name or "", backend, outcomes, options)

    def _make_runs(
        self,
        backend: Backend,
        columns: list[Column],
        flags: Flags,
        options: dict[str, Any],
        *,
        has_history: bool,
    ) -> list[Outcome]:
        if options["resume"]:
            columns = series.resuming(backend, columns, has_history=has_history)
        has_unchecked = any(column.suite.has_unchecked for column in columns)
        wants_output = bool(
            options["show_output"] or options["report"] or has_unchecked or self.is_on_a_terminal
        )
        run_options = RunOptions(wants_output, flags.label, flags.max_cost_micro_usd, flags.gates.compares)
        files = options["junit"], options["report"], Path("/dev/stdout") if self.as_json else None
        room_bytes = MIB + KIB * sum(column.calls for column in columns)
        with stopping_gently(backend.stop, has_a_report=True), keeping_room(files, room_bytes):
            return series.run_each(backend, columns, run_options)

    def _read(self, options: dict[str, Any], flags: Flags) -> SuiteDraft:
        file, recipe = options["file"], options.get("recipe")
        kind = Kind.UNCHECKED if options.get("allow_unchecked") else Kind.EVAL
        try:
            draft = read_suite_file(file, kind, recipe, models=flags.models)
        except InvalidInput as error:
            if not any(NO_ASSERTIONS in fault.cause for fault in error.faults):
                raise
            advice = Fault("", "To read such cases' answers without scoring them, add --allow-unchecked.")
            raise InvalidInput([*error.faults, advice]) from None
        if recipe:
            draft = _for_its_data(draft, file)
        for warning in warnings_of(draft):
            self.warn(f"Warning: {warning}")
        draft = replace(draft, name=draft.name or _name_of(file))
        return overridden(draft, flags.settings)

    def _backend(
        self, suites: list[SuiteDraft], flags: Flags, options: dict[str, Any]
    ) -> tuple[Backend, list[SuiteDraft]]:
        is_judged = any(task.rubrics for suite in suites for task in suite.all_tasks)
        if server := chosen_server(options):
            server.check_judge(flags.judge or suites[0].judge if is_judged else None)
            return server, suites if flags.models else list(map(server.in_its_terms, suites))
        # Imported here, since a server's client needs no runner.
        from evals.client.local.backend import InProcess

        models = [suite.model or "" for suite in suites]
        judge = chosen_judge(flags, suites[0].judge) if is_judged else None
        if is_judged and not judge:
            if not options["dry_run"]:
                raise judge_required()
            self.warn(f"Before a run: {judge_required().message}")
        here = InProcess(chosen_reach(models, judge, flags, options["base_url"]), judge, options["answers"])
        for model in models:  # a wrong name is told before any history is looked for
            here.route_of(model)
        if options.get("allow_unchecked"):
            suites = list(map(here.without_unknown_costs, suites))
        return here, suites

    def _preview(self, columns: Sequence[Column], ceilings: Sequence[int | None]) -> Exit:
        for line in preview.preview_lines(columns, ceilings):
            self.say(line)
        self.emit(preview.preview_document(columns, ceilings))
        return Exit.GOOD

    def _accepted(self, outcome: Outcome, backend: Backend) -> Outcome:
        assert outcome.run  # it was compared
        try:
            backend.accept(outcome.run)
        except SableError as error:  # the verdict stands, and a paid-for result must not be lost
            self.warn(f"Warning: {outcome.title} passed, but the earlier baseline stays. {error.message}")
            return outcome
        return replace(outcome, run=replace(outcome.run, provisional=False))

    def _conclude(self, name: str, backend: Backend, made: list[Outcome], options: dict[str, Any]) -> Exit:
        problems = [
            f"{each.title} has no score. {each.problem}{_way_on(each)}" for each in made if each.problem
        ]
        faults = [f"{each.title} failed a gate: {fault}." for each in made for fault in each.faults]
        outcomes, runs = Outcomes(name, made, faults + problems), [each.run for each in made if each.run]
        unwritten = [*_write_files(outcomes, options), *backend.unwritten]
        outcomes = replace(outcomes, reasons=[*outcomes.reasons, *unwritten]) if unwritten else outcomes
        for line in (
            "",
            *text.case_lines(
                outcomes, show_output=options["show_output"], show_failing=self.is_on_a_terminal
            ),
            *text.summary_lines(outcomes),
            "",
            *(f"{title}: {note}" for title, note in notes_of(outcomes)),
            *filter(None, map(backend.page_of, runs)),
            *([f"Report: {options['report']}"] if options["report"] and not unwritten else ()),
            *(outcomes.reasons or ["Passed." if any(run.total for run in runs) else "Nothing was checked."]),
        ):
            self.say(line)
        if self.as_json:
            self.emit(json_report.document(outcomes, show_output=options["show_output"]))
        if problems:
            return Exit.REFUSED if any(each.is_misconfigured for each in made) else Exit.INCOMPLETE
        return Exit.INCOMPLETE if unwritten else Exit.FAULT_FOUND if faults else Exit.GOOD


def _way_on(outcome: Outcome) -> str:
    if not (run := outcome.run) or outcome.is_misconfigured:
        return ""
    scored = f"{run.scored:,} of {run.total + run.unchecked:,} are scored"
    is_cut = run.error_class == ErrorClass.TOKEN_LIMIT and "judge" not in (run.error_message or "")
    flags = "--resume and a higher --max-tokens" if is_cut else "--resume"
    return f" {scored}. To ask only for the rest, repeat the command with {flags}."


def _write_files(outcomes: Outcomes, options: dict[str, Any]) -> Iterator[str]:
    """Yields why any could not be written, which must not lose the rest of a paid-for result."""
    files = [(options["junit"], junit.document(outcomes))] if options["junit"] else []
    if options.get("report"):
        from evals.reports import html_report

        files.append((options["report"], html_report.document(outcomes).encode()))
    for path, content in files:
        try:
            with replacing(path) as file:
                file.write(content)
        except OSError as error:
            yield f"Could not write {path}: {error.strerror}."


def _check_gates_can_judge(columns: Sequence[Column], flags: Flags, options: dict[str, Any]) -> None:
    is_gated = flags.gates.compares or options["min_pass_rate"] is not None
    if is_gated and not any(task.assertions for column in columns for task in column.asked.tasks):
        raise InvalidInput.at(
            "", "No case has an assertion, so no gate could fail. Add some, or drop the gate."
        )


def _for_its_data(draft: SuiteDraft, data: Path) -> SuiteDraft:
    """A recipe serves many files, and each needs a history of its own. Its slug is for the Arena."""
    name = f"{_name_of(data)} ({draft.name})"[:MAX_NAME_CHARS] if draft.name else None
    return replace(draft, name=name, slug=None)


def _name_of(file: Path) -> str:
    try:
        return display_name(file.stem)
    except ValueError as error:
        raise InvalidInput.at("name", f"the file gives none, and its own name {error}") from None
