from typing import Any

from django.core.management.base import CommandParser

from arena import foreground, passes
from arena.api.documents import run_document
from arena.models import Run
from evals.scoring.statistics import score_bps
from receipts import keys
from sable.commands import SableCommand
from sable.money import format_usd
from sable.templatetags.formats import explained, percent
from sable.terminal import Exit


class Command(SableCommand):
    help = "Run each suite's roster now, at the house's cost. An interrupted run is finished, not repeated."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--suite", action="append", default=[], metavar="S", help="only this suite")
        parser.add_argument("--model", action="append", default=[], metavar="M", help="only this model")
        parser.add_argument("--dry-run", action="store_true", help="show the ceiling and spend nothing")

    def run(self, **options: Any) -> Exit:
        if options["dry_run"]:
            proposal = passes.propose(options["suite"], options["model"])
            self._announce(proposal)
            proposal.check()
            self.emit({"ceiling_micro_usd": proposal.ceiling_micro_usd, "runs": []})
            return Exit.GOOD
        keys.current_signer()  # a wrong secret must not leave runs open for a worker to pay for
        proposal, runs = passes.start(options["suite"], options["model"])
        self._announce(proposal)
        runs = foreground.finish(runs)
        for run in runs:
            self.say(f"{run.suite.slug}  {run.model}  {_result(run)}  {run.id}")
        self.emit({"ceiling_micro_usd": proposal.ceiling_micro_usd, "runs": list(map(run_document, runs))})
        completed = all(run.ending == Run.Ending.COMPLETED for run in runs)
        return Exit.GOOD if completed and not proposal.skipped else Exit.INCOMPLETE

    def _announce(self, proposal: passes.Proposal) -> None:
        for contract in proposal.contracts:
            ceiling = format_usd(contract.house_share_micro_usd)
            self.say(f"{contract.policy}  {contract.target.model}  at most {ceiling}")
        for run in proposal.unfinished:
            self.say(f"{run.policy}  {run.model}  finishing {run.id}, once its lease is free")
        for reason in proposal.skipped:
            self.warn(reason)
        self.say(f"The pass costs at most {format_usd(proposal.ceiling_micro_usd)}.")


def _result(run: Run) -> str:
    if run.passed is not None:
        score = percent(score_bps(run.passed, run.total))
        return f"{run.passed}/{run.total}  {score}  {format_usd(run.cost_micro_usd)}"
    if run.error_class:
        return f"failed with {run.error_class}, so no score. {explained(run.error_class)}"
    return "interrupted. The next pass or a worker will finish it."
