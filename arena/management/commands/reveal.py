from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from arena.boards.headings import seal_document
from arena.seals.reveals import reveal
from sable.management.base import SableCommand


class Command(SableCommand):
    help = (
        "End a suite's seal: publish its tasks and its runs' receipts, and take no more runs. It cannot be "
        "undone. Before the seal's time, the board labels the reveal as early."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG")

    def run(self, **options: Any) -> None:
        policy = reveal(options["slug"])
        seal = seal_document(policy, timezone.now())
        assert seal is not None
        early = f", before its time of {seal['until']}" if seal["status"] == "revealed_early" else ""
        self.say(f"{options['slug']} was revealed at {seal['revealed_at']}{early}.")
        self.say(f"Log entry {policy.reveal_log_index} has the salt, and the tasks' hash {policy.tasks_id}.")
        entry = {"suite": options["slug"], "tasks_sha256": policy.tasks_id, "seal": seal}
        self.emit(entry | {"log_index": policy.reveal_log_index})
