from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from evals.client import preview
from evals.client.evaluation import Evaluation
from evals.client.flags import add_flags
from evals.client.server import DEFAULT_URL
from evals.reports import json_report
from sable.management.base import SableCommand
from sable.management.terminal import Exit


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
        evaluation, show_output = Evaluation(options, self.warn), options["show_output"]
        if options.get("dry_run"):
            ceilings = evaluation.ceilings()
            for line in preview.preview_lines(evaluation.columns, ceilings):
                self.say(line)
            self.emit(preview.preview_document(evaluation.columns, ceilings))
            return Exit.GOOD
        stdout = Path("/dev/stdout") if self.as_json else None
        outcomes = evaluation.run(wants_output=self.is_on_a_terminal, stdout=stdout)
        for line in ("", *evaluation.lines(outcomes, show_failing=self.is_on_a_terminal)):
            self.say(line)
        if self.as_json:
            self.emit(json_report.document(outcomes, show_output=show_output))
        if any(each.problem for each in outcomes.each):
            return Exit.REFUSED if any(each.is_misconfigured for each in outcomes.each) else Exit.INCOMPLETE
        return (
            Exit.INCOMPLETE if evaluation.unwritten else Exit.FAULT_FOUND if outcomes.reasons else Exit.GOOD
        )
