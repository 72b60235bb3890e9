"""One evaluation from its flags to its outcomes, for `sable eval` and the Python API alike."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from evals.client import series
from evals.client.backends import Backend, RunOptions, Saving
from evals.client.baselines import Baseline, find_baselines
from evals.client.choosing import chosen_judge, chosen_reach, chosen_server, judge_required
from evals.client.flags import Flags
from evals.client.local.own_code import OwnCode
from evals.client.reading import read_cases
from evals.client.selection import columns_of, narrowed, suites_by_model
from evals.client.sources import Source
from evals.content import SuiteDraft
from evals.guest.guests import Caller
from evals.reports import junit, text
from evals.reports.words import notes_of
from evals.results.outcomes import Outcome, Outcomes
from sable.background.shutdown import stopping_gently
from sable.errors import ErrorClass, InvalidInput, SableError
from sable.limits import KIB, MIB
from sable.output_files import check_outputs, keeping_room, replacing
from sable.reading.documents import noting_reads


class Evaluation:
    """Making one reads and checks everything, and runs nothing. `options` are the parsed flags."""

    def __init__(
        self, options: Mapping[str, Any], warn: Callable[[str], None], caller: Caller | None = None
    ) -> None:
        self._options, self._warn = options, warn
        self._flags = flags = Flags.checked(options)
        self.unwritten: list[str] = []  # why some of its files could not be written
        with noting_reads() as inputs:
            whole, self._source = read_cases(options, flags, warn, caller), Source.of(options["file"])
            self._draft = draft = narrowed(whole, flags.tags, flags.limit)
            self._code = OwnCode(draft, flags, options, caller)
            self.backend, self._suites = self._backend_for(suites_by_model(draft, self._code.subjects))
            self.columns = [column for suite in self._suites for column in columns_of(suite)]
            self._code.check(column.asked for column in self.columns)
            self._check_gates_can_judge()
            self._own_suites = cache(lambda name: self._source.own_suites(name, whole, self.backend))
            self._baselines = []
            if flags.gates.compares:
                own = {each.name or "": self._own_suites(each.name) for each in (draft, whole)}
                is_narrowed = draft is not whole
                self._baselines = find_baselines(
                    flags, self.columns, own, self.backend, is_narrowed=is_narrowed
                )
        check_outputs({f"--{name}": options[name] for name in ("junit", "report", "answers")}, inputs)

    def ceilings(self) -> list[int | None]:
        return [ceiling for suite in self._suites for ceiling in self.backend.quote(suite)]

    def run(self, *, wants_output: bool, stdout: Path | None = None) -> Outcomes:
        """It writes the files that were asked for. `stdout` is given if a document will go there too."""
        saving = Saving(str(self._source), self._own_suites(self._draft.name))
        # All are checked first, so that a wrong last model is refused before the first one is paid for.
        for suite in self._suites:
            self.backend.prepare(suite, saving, is_limited=self._flags.max_cost_micro_usd is not None)
        with self._code.loaded((column.asked for column in self.columns), self._warn):
            made = self._make_runs(wants_output, stdout, has_history=bool(saving.replaces))
        if self._baselines:
            made = list(map(Baseline.compared_with, self._baselines, made))
            # All or none: accepting one run would change which baseline a retry finds for the others.
            if all(outcome.baseline and not outcome.baseline.fails for outcome in made):
                made = list(map(self._accepted, made))
        made = [replace(outcome, faults=list(self._flags.gates.faults(outcome))) for outcome in made]
        reasons = [f"{each.title} failed a gate: {fault}." for each in made for fault in each.faults]
        reasons += [
            f"{each.title} has no score. {each.problem}{_way_on(each)}" for each in made if each.problem
        ]
        outcomes = Outcomes(self._draft.name or "", made, reasons)
        self.unwritten = [*self._write_files(outcomes), *self.backend.unwritten]
        return replace(outcomes, reasons=[*reasons, *self.unwritten]) if self.unwritten else outcomes

    def lines(self, outcomes: Outcomes, *, show_failing: bool) -> Iterator[str]:
        """The outcomes as a terminal shows them."""
        options, runs = self._options, [each.run for each in outcomes.each if each.run]
        yield from text.case_lines(outcomes, show_output=options["show_output"], show_failing=show_failing)
        for outcome in (each for each in outcomes.each if each.traceback):
            yield f"{outcome.title} gave no result here:"
            # The bar keeps a line from passing for a command to a CI runner.
            yield from (f"    | {line}".rstrip() for line in outcome.traceback.split("\n"))
            yield ""
        yield from (*text.summary_lines(outcomes), "")
        yield from (f"{title}: {note}" for title, note in notes_of(outcomes))
        yield from filter(None, map(self.backend.page_of, runs))
        if options["report"] and not self.unwritten:
            yield f"Report: {options['report']}"
        yield from outcomes.reasons or [
            "Passed." if any(run.total for run in runs) else "Nothing was checked."
        ]

    def _backend_for(self, suites: list[SuiteDraft]) -> tuple[Backend, list[SuiteDraft]]:
        flags, options, code = self._flags, self._options, self._code
        is_judged = any(task.rubrics for suite in suites for task in suite.all_tasks)
        if server := chosen_server(options):
            code.refuse_on_a_server()
            server.check_judge(flags.judge or suites[0].judge if is_judged else None)
            return server, suites if flags.models else list(map(server.in_its_terms, suites))
        # Imported here, since a server's client needs no runner.
        from evals.client.local.backend import InProcess

        names = [suite.model or "" for suite in suites]
        judge = chosen_judge(flags, suites[0].judge) if is_judged else None
        if is_judged and not judge:
            if not options["dry_run"]:
                raise judge_required()
            self._warn(f"Before a run: {judge_required().message}")
        models = [name for name in names if name not in code.applications]
        reach = chosen_reach(models, judge, flags, options["base_url"])
        here = InProcess(code.beside(reach), judge, options["answers"], code)
        for name in names:  # a wrong name is told before any history is looked for
            here.route_of(name)
        if options.get("allow_unchecked"):
            suites = list(map(here.without_unknown_costs, suites))
        return here, suites

    def _check_gates_can_judge(self) -> None:
        is_gated = self._flags.gates.compares or self._options["min_pass_rate"] is not None
        if is_gated and not any(task.assertions for column in self.columns for task in column.asked.tasks):
            cause = "No case has an assertion, so no gate could fail. Add some, or drop the gate."
            raise InvalidInput.at("", cause)

    def _make_runs(self, wants_output: bool, stdout: Path | None, *, has_history: bool) -> list[Outcome]:
        flags, options, columns = self._flags, self._options, self.columns
        if options["resume"]:
            columns = series.resuming(self.backend, columns, has_history=has_history)
        has_unchecked = any(column.suite.has_unchecked for column in columns)
        wants_output = bool(wants_output or options["show_output"] or options["report"] or has_unchecked)
        run_options = RunOptions(wants_output, flags.label, flags.max_cost_micro_usd, flags.gates.compares)
        files, room_bytes = (options["junit"], options["report"], stdout), MIB
        room_bytes += KIB * sum(column.calls for column in columns)
        with stopping_gently(self.backend.stop, has_a_report=True), keeping_room(files, room_bytes):
            made = series.run_each(self.backend, columns, run_options)
        tracebacks = self._code.tracebacks
        return [
            replace(each, traceback=tracebacks.get(each.run.run_id, "")) if each.run else each
            for each in made
        ]

    def _accepted(self, outcome: Outcome) -> Outcome:
        assert outcome.run  # it was compared
        try:
            self.backend.accept(outcome.run)
        except SableError as error:  # the verdict stands, and a paid-for result must not be lost
            self._warn(f"Warning: {outcome.title} passed, but the earlier baseline stays. {error.message}")
            return outcome
        return replace(outcome, run=replace(outcome.run, provisional=False))

    def _write_files(self, outcomes: Outcomes) -> Iterator[str]:
        """Yields why any could not be written, which must not lose the rest of a paid-for result."""
        options = self._options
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


def _way_on(outcome: Outcome) -> str:
    if not (run := outcome.run) or outcome.is_misconfigured:
        return ""
    scored = f"{run.scored:,} of {run.total + run.unchecked:,} are scored"
    if run.error_class == ErrorClass.CODE_ERROR:
        return f" {scored}. If the code needs no change, --resume asks only for the rest."
    is_cut = run.error_class == ErrorClass.TOKEN_LIMIT and "judge" not in (run.error_message or "")
    flags = "--resume and a higher --max-tokens" if is_cut else "--resume"
    return f" {scored}. To ask only for the rest, repeat the command with {flags}."
