"""Step two: get an answer within a call's attempts or its run's patience. It uses no database."""

import random
import threading
import time
from bisect import insort
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from catalogue.pricing import Usage
from catalogue.targets import Endpoint, Target
from catalogue.upstream.client import complete
from catalogue.upstream.messages import (
    ChatRequest,
    Completion,
    Deadline,
    ModelGone,
    OnDelta,
    Unanswered,
    UpstreamError,
)
from receipts.formats import Metered
from receipts.gateway import metrics
from receipts.gateway.calls import Answered, Call
from receipts.gateway.pace.line import line_for
from receipts.gateway.pace.ticket import Ticket
from receipts.gateway.pacing import Pacer
from receipts.gateway.patience import Patience
from sable.errors import ErrorClass

MAX_ATTEMPTS = 4
RETRY_WINDOW_S = 120
FIRST_BACKOFF_S = 0.5
# Most rate limits are by the minute. In first backoffs, the waits after a 429 that names none.
_OVER_A_MINUTE = (1, 30, 92)
# These say that one engine is unusable, not that the request is wrong, so another route may serve it.
_ROUTE_FAULTS = (ErrorClass.UPSTREAM_AUTH, ErrorClass.UPSTREAM_QUOTA)
_REFUSALS = (ErrorClass.UPSTREAM_REJECTED, ErrorClass.UPSTREAM_AUTH)
# A call that fails after this long, as when a proxy hangs up, was probably being worked on and is billed.
WORKED_ON_AFTER_S = 50
MOST_GIVEN_UP = 2
ANSWERS_FILE = "answers-file"  # the engine that the receipt of a reused answer names


@dataclass(frozen=True, slots=True)
class Answer(Answered):
    metered: Metered


def time_allowed_s(target: Target) -> float:
    """One deadline covers all of a call's attempts. It leaves each route its own timeout once."""
    return max(RETRY_WINDOW_S, sum(endpoint.timeout_s for endpoint in target.endpoints[:MAX_ATTEMPTS]))


def dispatch(
    call: Call,
    request: ChatRequest,
    *,
    pacer: Pacer,
    stop: threading.Event,
    allowed_s: float,
    on_delta: OnDelta | None = None,
    patience: Patience | None = None,
    on_given_up: Callable[[], bool] = lambda: True,
) -> Answer:
    """Raises UpstreamError when the call fails for good, or Stopped.

    In a run, a provider's refusal of this one request is an empty answer that costs nothing. A chat's caller
    gets the refusal as the provider gave it. `on_given_up` is told of each attempt that may be billed though
    it gave no answer, and says whether another is affordable.
    """
    if earlier := call.earlier:
        free = replace(earlier.completion, usage=Usage(0, 0))
        metered = _metered(call, ANSWERS_FILE, free, earlier.latency_ms)
        return Answer(earlier.completion, earlier.latency_ms, earlier.cost_micro_usd, metered)
    target, patience = call.billing.target, patience or Patience(0)
    options = {**target.parameters, **request.options}
    options = {k: v for k, v in options.items() if k not in target.omit}
    request = replace(request, options=options, extra_body=target.extra_body)
    relay = _Relay(on_delta) if on_delta else None
    ask = complete if pacer.is_for_chat else _complete_or_take_refusal
    tries, not_before, given_up = _Tries(target.endpoints, allowed_s, patience), 0.0, 0
    with closing(Ticket(call.billing.account_id, pacer)) as ticket:
        while True:
            due_at, endpoint = max(not_before, time.monotonic()), tries.choose()
            ticket.enter(endpoint, stop, not_before, on_pause=partial(patience.held_up, endpoint.engine))
            # Someone is waiting for chat, and its hold has a fixed end.
            tries.take(queued_s=0 if pacer.is_for_chat else time.monotonic() - due_at)
            started, completion = time.monotonic(), None
            try:
                deadline = ticket.deadline(min(tries.deadline, started + endpoint.timeout_s), endpoint)
                with patience.calling(endpoint.engine):
                    completion = ask(endpoint, request, deadline, relay)
                latency_ms = max(0, round((time.monotonic() - started) * 1000) - completion.queued_ms)
                metrics.count_answer(metered := _metered(call, endpoint.engine, completion, latency_ms))
                billed = completion.cost_micro_usd or target.price.cost_micro_usd(completion.usage)
                return Answer(completion, latency_ms, billed, metered)
            except UpstreamError as error:
                metrics.count_failure(endpoint.engine, error)
                if _was_worked_on(error, time.monotonic() - started):
                    given_up += 1
                    if not on_given_up() or given_up == MOST_GIVEN_UP:
                        raise
                tries.seems_busy = error.retry_after_s is not None or ticket.was_crowded_out()
                ready_at = None if relay and relay.began else tries.after(endpoint, error)
                if ready_at is None:
                    raise
                if not_before := ready_at:  # a route that has not been tried need not wait for this one
                    ticket.slow_down(error, ready_at)
            finally:
                ticket.leave(answered=completion is not None)


def _was_worked_on(error: UpstreamError, waited_s: float) -> bool:
    broke_off = error.error_class is ErrorClass.UPSTREAM_UNAVAILABLE and not error.rate_limited
    return error.timed_out or (broke_off and waited_s > WORKED_ON_AFTER_S)


def _complete_or_take_refusal(
    endpoint: Endpoint, request: ChatRequest, deadline: Deadline, on_delta: OnDelta | None
) -> Completion:
    try:
        completion = complete(endpoint, request, deadline, on_delta)
    except Unanswered as refusal:
        return _free_refusal(refusal.finish_reason)
    return _free_refusal(completion.finish_reason) if completion.is_refusal else completion


def _free_refusal(finish_reason: str) -> Completion:
    return Completion("", Usage(0, 0), finish_reason, served_model="")


class _Route(NamedTuple):
    ready_at: float  # 0 until it has been tried
    endpoint: Endpoint
    is_patient: bool = False  # tried on the run's patience, and so not bound by the call's attempts


class _Tries:
    """One call's routes and what is left of its attempts and time, on the monotonic clock."""

    def __init__(self, endpoints: tuple[Endpoint, ...], allowed_s: float, patience: Patience) -> None:
        self.made = 0
        self.seems_busy = False  # at the latest failure, the engine showed that it is there but full
        self.deadline = time.monotonic() + allowed_s
        self._window_s = min(RETRY_WINDOW_S, allowed_s)
        self._last_retry_at = time.monotonic() + self._window_s
        self._routes = [_Route(0, endpoint) for endpoint in endpoints]
        self._patience = patience
        self._down_since: float | None = None
        self._was_refused = False

    def choose(self) -> Endpoint:
        """Rather than wait in line for one key, a call goes to an untried route whose key has room."""
        untried = [route for route in self._routes if not route.ready_at]
        if len(untried) > 1 and (free := next((r for r in untried if line_for(r.endpoint).is_open), None)):
            self._routes.remove(free)
            self._routes.insert(0, free)
        return self._routes[0].endpoint

    def take(self, queued_s: float) -> None:
        """Time spent behind other calls does not count, or a slowed run would time itself out."""
        self.made += 1
        self.deadline += queued_s
        self._last_retry_at += queued_s
        route = self._routes.pop(0)
        if route.is_patient:
            self.deadline = max(self.deadline, time.monotonic() + route.endpoint.timeout_s)

    def after(self, endpoint: Endpoint, error: UpstreamError) -> float | None:
        """When the next attempt may start: 0 for an untried route, None if the failure is final."""
        ready_at = self._next_try(endpoint, error)
        if ready_at is None and error.error_class in _REFUSALS and not self._was_refused:
            self._was_refused = True
            # Providers now and then refuse a request that they take a moment later.
            if self._patience.is_answering(endpoint.engine):
                ready_at = time.monotonic() + FIRST_BACKOFF_S
                self._routes = [_Route(ready_at, endpoint, is_patient=True)]
        return ready_at

    def _next_try(self, endpoint: Endpoint, error: UpstreamError) -> float | None:
        now = time.monotonic()
        if error.error_class is ErrorClass.UPSTREAM_UNAVAILABLE:
            if (wait_s := self._patient_wait_s(endpoint, error, now)) is not None:
                insort(self._routes, _Route(now + wait_s, endpoint, is_patient=True), key=itemgetter(0))
            elif (ready_at := now + self._wait_s(error)) < self._last_retry_at:
                insort(self._routes, _Route(ready_at, endpoint), key=itemgetter(0))
        elif error.error_class not in _ROUTE_FAULTS and not isinstance(error, ModelGone):
            return None
        self._routes = [route for route in self._routes if route.is_patient or self.made < MAX_ATTEMPTS]
        if not self._routes:
            return None
        ready_at, endpoint, is_patient = self._routes[0]
        if ready_at:
            self._patience.begin_wait(
                endpoint.engine, ready_at - now, rate_limited=error.rate_limited, is_patient=is_patient
            )
        return ready_at

    def _wait_s(self, error: UpstreamError) -> float:
        if error.retry_after_s is not None:
            return error.retry_after_s
        if not error.rate_limited:
            return self._backoff_s() * random.uniform(0.75, 1.25)
        steps = _OVER_A_MINUTE[min(self.made, len(_OVER_A_MINUTE)) - 1]
        return FIRST_BACKOFF_S * steps * self._window_s / RETRY_WINDOW_S * random.uniform(1, 1.1)

    def _backoff_s(self) -> float:
        return FIRST_BACKOFF_S * 2.0 ** min(self.made - 1, 20)

    def _patient_wait_s(self, endpoint: Endpoint, error: UpstreamError, now: float) -> float | None:
        """None unless the run's patience covers the wait."""
        # A call has a clock of its own too, so that one prompt which always breaks the engine fails the run.
        self._down_since = None if error.rate_limited else self._down_since or now
        failing_s = max(self._patience.failed(), now - (self._down_since or now))
        is_busy = error.rate_limited or self.seems_busy
        left_s = self._patience.limit_s(endpoint.engine, is_busy=is_busy) - failing_s
        if left_s <= 0 or (error.retry_after_s or 0) > left_s:
            return None
        if error.retry_after_s is not None:  # an engine that keeps saying "now" is not asked without a break
            return max(error.retry_after_s, min(self._backoff_s(), 1) if self.made >= MAX_ATTEMPTS else 0)
        # Refused calls can count against a rate limit, while an outage only needs to be seen to end.
        longest_s = 30 if error.rate_limited else 10
        return min(left_s, min(longest_s, max(self._backoff_s(), failing_s)) * random.uniform(0.75, 1.25))


class _Relay:
    """Notes whether any of an answer has gone out, after which the call cannot be repeated."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self.began = False

    def __call__(self, choice: dict[str, Any]) -> None:
        # An opening chunk with a role alone is not worth giving up the retries for.
        if any(value for name, value in choice["delta"].items() if name != "role"):
            self.began = True
            self._on_delta(choice)


def _metered(call: Call, engine: str, completion: Completion, latency_ms: int) -> Metered:
    return Metered(
        request_id=call.request_id,
        model=call.billing.target.model,
        engine=engine,
        served_model=completion.served_model,
        finish_reason=completion.finish_reason,
        latency_ms=latency_ms,
        usage=completion.usage,
        price=call.billing.target.price,
        held_micro_usd=call.held_micro_usd,
        payer=call.billing.payer,
        stated_micro_usd=completion.cost_micro_usd,
    )
