from typing import Any

from django.core.management.base import CommandParser

from arena import foreground, passes
from arena.api.documents import run_document
from arena.api.schema import PublicRun
from arena.boards.scores import ranking_bps
from arena.models import Run
from evals.content import Metric
from receipts import keys
from sable.management.base import SableCommand
from sable.management.terminal import Exit
from sable.money import format_usd
from sable.templatetags.formats import percent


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
        documents = list(map(run_document, runs))
        for run in documents:
            self.say(f"{run['suite']}  {run['model']}  {_result(run)}  {run['run_id']}")
            for note in run["notes"]:
                self.say(f"  {note}")
        self.emit({"ceiling_micro_usd": proposal.ceiling_micro_usd, "runs": documents})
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


def _result(run: PublicRun) -> str:
    if run["passed"] is not None:
        score = percent(ranking_bps(run)) + " mean points" * (run["metric"] == Metric.MEAN)
        cost = "sealed" if run["cost_micro_usd"] is None else format_usd(run["cost_micro_usd"])
        return f"{run['passed']}/{run['total']}  {score}  {cost}"
    if run["error_class"]:
        return f"failed with {run['error_class']}, so no score. {run['error_message']}"
    return "interrupted. The next pass or a worker will finish it."
