"""The run that a charge or a receipt belongs to, by name.

Runs live in the apps above this one, so each of those registers a function that names its own.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from receipts.models import LedgerEntry, Receipt
from sable.accounts.models import Account


@dataclass(frozen=True, slots=True)
class RunName:
    words: str
    url: str = ""
    is_sealed: bool = False


Namer = Callable[[Collection[str], Account | None], Mapping[str, RunName]]

# One answer for a deleted run and for another's, so that a shared receipt tells nothing of its suite.
PRIVATE = RunName("A private run")
_SEALED = RunName("A run under a seal")
_CHAT = RunName("Chat")
_namers: set[Namer] = set()


def register(namer: Namer) -> None:
    _namers.add(namer)


def names_of(run_ids: Iterable[str], reader: Account | None) -> dict[str, RunName]:
    """In one query for each app. A private run is named only to its owner."""
    names = dict.fromkeys(run_ids, PRIVATE)
    for namer in _namers if names else ():
        names.update(namer(list(names), reader))
    return names


def purposes_of(receipts: Iterable[Receipt], reader: Account | None) -> dict[str, RunName]:
    """By request id. What each call of a run cost is part of what its seal hides."""
    tasks = {receipt.request_id: receipt.facts.get("task") for receipt in receipts}
    names = names_of((task["run_id"] for task in tasks.values() if task), reader)
    shown = {run_id: _SEALED if name.is_sealed else name for run_id, name in names.items()}
    return {request_id: shown[task["run_id"]] if task else _CHAT for request_id, task in tasks.items()}


def receipts_of(entries: Iterable[LedgerEntry]) -> list[Receipt]:
    return list(
        Receipt.objects.filter(request_id__in=[each.request_id for each in entries if each.request_id])
    )
