from dataclasses import asdict
from typing import Any

from django.utils import timezone

from receipts import chains
from receipts.ledger.books import check_books
from receipts.models import Hold
from sable.management.base import SableCommand
from sable.management.terminal import Exit


class Command(SableCommand):
    help = "Reconcile balances, holds, the ledger and receipts. If they agree, return holds past their time."

    def run(self, **options: Any) -> Exit:
        if not (faults := check_books()):  # books that are wrong stay as they were found
            chains.expire_holds(timezone.now())
        live_holds = Hold.objects.count()
        for fault in faults:
            self.say(f"{fault.code}: {fault.message}")
        self.say(f"Faults: {len(faults)}." if faults else f"The books balance. Live holds: {live_holds}.")
        self.emit({"ok": not faults, "findings": list(map(asdict, faults)), "live_holds": live_holds})
        return Exit.FAULT_FOUND if faults else Exit.GOOD
