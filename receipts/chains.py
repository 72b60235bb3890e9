"""A chain's life: opened, claimed under a lease, given up or closed.

Locks are taken in one order: the catalogue, the chain, balances by id, a suite, an account, the log.
"""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet

from receipts.allowances import allowance_of, lock_account
from receipts.ledger import holds
from receipts.models import Chain, Hold
from sable.accounts.models import Account
from sable.db.ids import new_id
from sable.db.prepared import prepared
from sable.errors import ErrorClass, RateLimited
from sable.limits import WHOLE_PPB

RUN_LIFETIME = timedelta(hours=24)
# A run still open at its deadline is an audit finding, so it is given up a little before.
CLOSING_MARGIN = timedelta(minutes=10)
MAX_CLAIMS_WITHOUT_PROGRESS = 3
RETRY_OPENING_S = 30


@dataclass(frozen=True, slots=True)
class Lease:
    chain_id: str
    token: str


class LeaseLost(Exception):
    """Another process may own the run now, so this one must write nothing more for it."""


def lease_length() -> timedelta:
    return timedelta(seconds=settings.SABLE_LEASE_S)


def check_room(owner: Account, count: int = 1) -> None:
    """Refuses `count` more open runs than the account may have. Under its lock, the answer is final."""
    allowed = allowance_of(owner, "OPEN_RUNS")
    if allowed and (open_now := owner.chains.filter(closed=False).count()) + count > allowed.most:
        cause = f"You have {open_now} runs open, and may have {allowed.most} at once.{allowed.hint}"
        raise RateLimited(RETRY_OPENING_S, cause, "too_many_runs")


def open_chain(owner: Account, now: datetime, *, sealed: bool = False) -> Chain:
    with transaction.atomic():
        lock_account(owner.pk)
        check_room(owner)
    # The lease ends in the past, so that a host whose clock is behind can claim the chain too.
    free_since = now - lease_length()
    return Chain.objects.create(
        id=new_id("chn"),
        account=owner,
        deadline=now + RUN_LIFETIME,
        lease_until=free_since,
        queued_at=now,
        sealed=sealed,
    )


@transaction.atomic
def claim(chain_id: str, now: datetime) -> Lease | None:
    # A job can be delivered twice; only the process whose UPDATE lands may spend.
    lease = Lease(chain_id, secrets.token_hex(16))
    claimed = (
        _free(now)
        .filter(pk=chain_id)
        .update(
            lease_token=lease.token,
            lease_until=now + lease_length(),
            claims_without_progress=F("claims_without_progress") + 1,
        )
    )
    if not claimed:
        return None
    holds.release(Hold.objects.filter(chain_id=chain_id), now)
    stalled = Chain.objects.filter(
        pk=chain_id, failure="", claims_without_progress__gt=MAX_CLAIMS_WITHOUT_PROGRESS
    )
    stalled.update(failure=ErrorClass.ABANDONED, failure_message="")
    return lease


def lock(lease: Lease) -> Chain:
    mine = Chain.objects.select_for_update(no_key=True).filter(pk=lease.chain_id, lease_token=lease.token)
    for chain in mine:
        return chain
    raise LeaseLost


def goes_on(lease: Lease) -> bool:
    """False once the run is cancelled, or is another process's."""
    return _state(lease.chain_id) == [(lease.token, "")]


@prepared
def _state(chain_id: str) -> QuerySet[Chain, tuple[str, str]]:
    return Chain.objects.filter(pk=chain_id).values_list("lease_token", "failure")


def renew(chain: Chain, now: datetime) -> None:
    """Saves a chain that `lock` returned, and extends its lease."""
    chain.lease_until = now + lease_length()
    if not chain.failure and now > chain.deadline - CLOSING_MARGIN:
        chain.failure, chain.failure_message = ErrorClass.ABANDONED, ""
    chain.save(force_update=True)


def record_failure(
    chain_id: str, error_class: ErrorClass, index: int | None = None, message: str = ""
) -> None:
    """The first failure stands. Whoever holds the lease, now or next, closes the run."""
    Chain.objects.filter(pk=chain_id, failure="", closed=False).update(
        failure=error_class, failed_index=index, failure_message=message
    )


@transaction.atomic
def give_up(lease: Lease, now: datetime) -> None:
    """Frees an unfinished chain. Stopping in good order does not count against the run."""
    chain = lock(lease)
    chain.claims_without_progress = max(0, chain.claims_without_progress - 1)
    chain.lease_until, chain.queued_at = now - lease_length(), now
    _let_go(chain, now)


def close(lease: Lease, now: datetime, *, share: bool) -> Chain:
    """Ends the chain in the caller's transaction."""
    chain = lock(lease)
    chain.closed, chain.shared, chain.waiting = True, share and not chain.sealed, None
    _let_go(chain, now)
    return chain


def verdicts_in(chain_id: str) -> dict[int, bool]:
    """By the index of the call. One with no verdict is absent."""
    decided = Chain.objects.get(pk=chain_id).counted_receipts.filter(passed__isnull=False)
    rows: Any = decided.values_list("task_index", "passed")
    return dict(rows)


def points_in(chain_id: str) -> dict[int, int]:
    """The same, of their points in billionths."""
    decided = Chain.objects.get(pk=chain_id).counted_receipts.filter(passed__isnull=False)
    rows = decided.values_list("task_index", "passed", "points_ppb")
    return {
        index or 0: WHOLE_PPB * bool(passed) if points is None else points for index, passed, points in rows
    }


def take_over(chain: Chain, earlier: Chain, *, keep_cut: bool) -> None:
    """Starts a new chain with the verdicts of a closed one. Cut answers are left out unless `keep_cut`."""
    receipts = earlier.counted_receipts
    answers = receipts.filter(payload__contains='"role":"answer"')
    cut, filtered = (
        set(
            answers.filter(payload__contains=f'"finish_reason":"{reason}"').values_list(
                "task_index", flat=True
            )
        )
        for reason in ("length", "content_filter")
    )
    verdicts = {
        index: passed for index, passed in verdicts_in(earlier.pk).items() if keep_cut or index not in cut
    }
    link = Chain.taken_over.through
    link.objects.bulk_create(
        link(chain_id=chain.pk, receipt_id=pk)
        for pk, index in receipts.values_list("pk", "task_index")
        if index in verdicts
    )
    chain.verdicts = chain.reused = len(verdicts)
    chain.passed, chain.cut_early = sum(verdicts.values()), earlier.cut_early * keep_cut
    chain.points_ppb = sum(points for index, points in points_in(earlier.pk).items() if index in verdicts)
    chain.truncated, chain.filtered = len(cut & verdicts.keys()), len(filtered & verdicts.keys())
    chain.prompts_cut, chain.served_models = earlier.prompts_cut, earlier.served_models
    chain.save(force_update=True)


def expire_holds(now: datetime) -> None:
    """Returns the money that dead processes were holding."""
    holds.release(Hold.objects.filter(expires_at__lt=now), now)
    for chain_id in set(Hold.objects.filter(chain__lease_until__lt=now).values_list("chain", flat=True)):
        with transaction.atomic():
            # The token goes with the holds, so a process that was only slow cannot settle against them.
            if _free(now).filter(pk=chain_id).update(lease_token=""):
                holds.release(Hold.objects.filter(chain_id=chain_id), now)


def due_for_requeue(now: datetime) -> QuerySet[Chain]:
    """Open chains that nobody holds, and whose last job has had a lease's time to arrive."""
    return _free(now).filter(queued_at__lt=now - lease_length())


def others_are_waiting(now: datetime) -> bool:
    return _free(now).filter(deadline__gt=now).exists()


def _free(now: datetime) -> QuerySet[Chain]:
    return Chain.objects.filter(closed=False, lease_until__lt=now)


def _let_go(chain: Chain, now: datetime) -> None:
    chain.lease_token = ""
    chain.save(force_update=True)
    holds.release(chain.holds.all(), now)
