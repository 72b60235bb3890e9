"""The chat path for one ordinary call."""

import threading
import time
from datetime import timedelta

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from catalogue.targets import Target
from catalogue.upstream.messages import ChatRequest, Completion, OnDelta
from receipts import chains
from receipts.gateway.admit import admit
from receipts.gateway.calls import Call
from receipts.gateway.dispatch import MAX_ATTEMPTS, dispatch, time_allowed_s
from receipts.gateway.pacing import Pacer
from receipts.gateway.settle import Ending, settle
from receipts.ledger.holds import Shortage
from receipts.models import Receipt
from sable.accounts.models import Token
from sable.db.connections import release_connection

WAITING_ALLOWANCE_S = 10
RECONNECT_WAITS_S = (0, 1, 2, 4, 8)


def admit_one(call: Call, token: Token) -> None:
    now = timezone.now()
    expires_at = now + timedelta(seconds=_allowed_s(call.billing.target)) + chains.lease_length()
    _, refusal = admit([[call]], now, token=token, expires_at=expires_at)
    if isinstance(refusal, Shortage) and refusal.may_pass:
        chains.expire_holds(now)  # what stands in the way may belong to a dead process
        _, refusal = admit([[call]], now, token=token, expires_at=expires_at)
    if refusal:
        raise refusal


def finish_one(
    call: Call, request: ChatRequest, on_delta: OnDelta | None = None
) -> tuple[Completion, Receipt]:
    """Dispatches and settles a call that `admit_one` admitted."""
    allowed_s = _allowed_s(call.billing.target)
    release_connection()
    try:
        answer = dispatch(
            call,
            request,
            pacer=Pacer(1, is_for_chat=True),
            stop=threading.Event(),
            allowed_s=allowed_s,
            on_delta=on_delta,
        )
    except BaseException:
        _settle(Ending(call))
        raise
    return answer.completion, _settle(Ending(call, answer.metered))[0]


def _settle(ending: Ending) -> list[Receipt]:
    """The provider has been paid by now, so a database that restarted during the call is waited for."""
    waits_s, interrupted = list(RECONNECT_WAITS_S), False
    while True:
        try:
            # A commit can land although its acknowledgement was lost.
            recorded = list(Receipt.objects.filter(request_id=ending.call.request_id)) if interrupted else []
            return recorded or settle([ending], timezone.now())
        except (OperationalError, InterfaceError):
            if not waits_s:
                raise
            interrupted = True
            connection.close()
            time.sleep(waits_s.pop(0))


def _allowed_s(target: Target) -> float:
    # Someone is waiting, so an engine with a short timeout gets a short deadline and a short-lived hold.
    longest_s = max(endpoint.timeout_s for endpoint in target.endpoints)
    return min(time_allowed_s(target), MAX_ATTEMPTS * longest_s + WAITING_ALLOWANCE_S)
