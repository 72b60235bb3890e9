"""How many calls a key may have in flight. Times are on the wall clock, since processes compare them.

There is no limit until the engine refuses a call. The pace then falls to the calls that it was serving, and
rises by one at a time. A call has few attempts and its failure fails a run, so retries go first, and the
pace never rises past that while one is outstanding: only first attempts test a higher pace.

Some providers limit each model too. One that alone is refused, and for long, gets a pace of its own.
"""

from dataclasses import dataclass, field

# A longer wait is seldom the whole key's, so the other runs then find out for themselves.
LONGEST_PAUSE_S = 60
FORGET_AFTER_S = 60
SILENT_PROCESS_S = 3
SHORT_WAIT_S, APART_FOR_S = 2, 600
# With no answer for this long the pace rises anyway, or one call that hangs would hold a pace of one.
QUIET_S, QUIET_WITH_A_RETRY_S = 3, 30
# A refusal pauses runs, so the pace is not tested again for several such pauses.
CALM_PAUSES, LONGEST_CALM_S = 12, 20
_FEWEST_ROUNDS_A_STEP, _MOST_ROUNDS_A_STEP = 0.5, 16

Rank = list[float]  # of a call that is waiting; the lowest goes first


@dataclass(slots=True)
class Load:
    """One process's use of the key."""

    calls: int = 0  # in flight
    run_calls: int = 0  # those of them that are not chat
    retries: int = 0  # from a call's failure until the end of its next attempt
    first_in_line: Rank | None = None
    seen_at: float = 0
    models: list[str] = field(default_factory=list)  # that it has called lately


@dataclass(slots=True)
class Pace:
    allowed: float | None = None
    rounds_a_step: float = _FEWEST_ROUNDS_A_STEP
    refused_until: float = 0  # when the last refused call is due again
    paused_until: float = 0
    moved_at: float = 0  # the last answer, refusal or rise
    ceiling: int = 0  # the calls that were being served at the last refusal that did not halve the pace
    calm_until: float = 0
    was_answered: bool = False  # since the last refusal
    rose_in_silence: bool = False  # since the last answer or refusal
    vain_rises: int = 0  # made in silence, and refused
    refused_models: list[str] = field(default_factory=list)
    apart_until: float = 0
    loads: dict[str, Load] = field(default_factory=dict)

    @property
    def calls(self) -> int:
        return sum(load.calls for load in self.loads.values())

    @property
    def has_run_calls(self) -> bool:
        return any(load.run_calls for load in self.loads.values())

    @property
    def has_retries(self) -> bool:
        return any(load.retries for load in self.loads.values())

    def holds_back(self, now: float) -> bool:
        return self.allowed is not None or now < self.paused_until

    def has_room(self, ahead: int = 0) -> bool:
        return self.allowed is None or self.calls + ahead < int(self.allowed)

    def is_apart(self, model: str, now: float) -> bool:
        return now < self.apart_until and self.refused_models == [model]

    def sets_apart(self, model: str, now: float, wait_s: float, *, is_retry: bool) -> bool:
        """On each refusal. True if it seems to be the model's alone, and so must not slow the others."""
        if model not in self.refused_models:
            self.refused_models.append(model)
        is_lasting = is_retry or wait_s > SHORT_WAIT_S
        has_others = any(other != model for load in self.loads.values() for other in load.models)
        if is_lasting and has_others and self.refused_models == [model]:
            self.apart_until, self.paused_until = now + APART_FOR_S, 0
            self.lift()
        return self.is_apart(model, now)

    def refused(self, now: float, due_at: float, *, is_retry: bool, answered_since: int = 0) -> None:
        """A rate limit, heard by a call that still counts as in flight.

        It may be heard late, so the calls that were answered since it was sent count as served too.
        """
        served, self.moved_at = self.calls - 1 + answered_since, now
        # A refused retry shows that the last step down was too small, unless that step is still under way.
        halves, self.was_answered = is_retry and self.was_answered, False
        self.allowed = max(1.0, min(self.allowed or served, served) / (2 if halves else 1))
        self.ceiling = self.ceiling if halves else served
        self.vain_rises, self.rose_in_silence = self.vain_rises + self.rose_in_silence, False
        self.calm_until = max(self.calm_until, now + min(CALM_PAUSES * (due_at - now), LONGEST_CALM_S))
        if now >= self.refused_until:  # so that a limit which is met again and again is tested less often
            self.rounds_a_step = min(4 * self.rounds_a_step, _MOST_ROUNDS_A_STEP)
        self.refused_until = max(self.refused_until, min(due_at, now + LONGEST_PAUSE_S))

    def pause(self, now: float, until: float) -> None:
        self.paused_until = max(self.paused_until, min(until, now + LONGEST_PAUSE_S))

    def answered(self, now: float) -> None:
        self.moved_at, self.was_answered, self.rose_in_silence = now, True, False
        if self.allowed is None:
            return
        before = int(self.allowed)
        if before < self.ceiling:
            self.allowed += 0.5
        elif now >= self.calm_until and not self.has_retries:
            self.allowed += 1 / (self.allowed * self.rounds_a_step)
            if int(self.allowed) > before:
                self.rounds_a_step = max(self.rounds_a_step / 2, _FEWEST_ROUNDS_A_STEP)

    def rise_if_stuck(self, now: float) -> None:
        quiet_s = QUIET_WITH_A_RETRY_S if self.has_retries else QUIET_S
        quiet_s *= 10 ** min(self.vain_rises, 2)  # long answers must not use up a waiting call's attempts
        is_wanted = any(load.first_in_line for load in self.loads.values()) and not self.has_room()
        if self.allowed and is_wanted and now > max(self.moved_at, self.refused_until) + quiet_s:
            self.allowed, self.moved_at, self.rose_in_silence = self.allowed + 1, now, True

    def forget_the_past(self, now: float) -> None:
        """Processes that have died, and a limit that nothing has met or waited for lately."""
        self.loads = {
            name: load for name, load in self.loads.items() if load.seen_at > now - SILENT_PROCESS_S
        }
        is_binding = any(load.retries or load.first_in_line for load in self.loads.values())
        if now > self.refused_until + FORGET_AFTER_S and not is_binding:
            self.lift()
            if now > max(self.apart_until, self.paused_until):
                self.refused_models = []

    def lift(self) -> None:
        self.allowed, self.rounds_a_step, self.vain_rises = None, _FEWEST_ROUNDS_A_STEP, 0
