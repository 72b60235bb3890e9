"""How much one author may publish. Nothing published is ever deleted, so both counts only grow."""

from django.db.models import Max

from arena.models import Policy
from evals.suites.storage import ROW_BYTES, StorageFull
from receipts.allowances import allowance_of
from sable.accounts.models import Account
from sable.errors import SableError
from sable.limits import MIB
from sable.reading.fields import size_bytes


def check_count(author: Account) -> None:
    """Before a new challenge. Like the rest of this file, it is called under the lock of publishing."""
    allowed = allowance_of(author, "CHALLENGES")
    if allowed and (count := author.authored_suites.count()) >= allowed.most:
        message = f"You have {count} challenges, and may have {allowed.most}.{allowed.hint}"
        raise SableError("too_many_challenges", message, status=409)


def check_space(author: Account) -> None:
    """After a policy is added, whose transaction a refusal then undoes."""
    allowed = allowance_of(author, "STORAGE_MIB")
    if allowed and (used := published_bytes(author)) > allowed.most * MIB:
        raise StorageFull(
            f"Your challenges, with every version of each, would take {used / MIB:,.2f} MiB, "
            f"and may take {allowed.most:,} MiB.{allowed.hint}"
        )


def published_bytes(author: Account) -> int:
    """Versions that have the same tasks share one copy of them."""
    policies = Policy.objects.filter(suite__author=author)
    task_lists = policies.values("tasks").annotate(size=Max("tasks_bytes")).values_list("size", flat=True)
    systems = policies.values_list("system", flat=True)
    return sum(task_lists) + sum(ROW_BYTES + size_bytes(system) for system in systems)
