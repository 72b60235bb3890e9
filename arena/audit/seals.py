"""The rules of a seal that the log alone can show: its terms, its last run, and its reveal."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from arena.audit.chains import CLOCK_SKEW
from arena.audit.facts import Policy, Suite
from arena.audit.formats.v2 import LONGEST_SEAL, REVEAL_GRACE
from arena.audit.report import Breach
from arena.audit.shapes import Document
from sable.canonical import timestamp


def check_publishing(policy: Policy, suite: Suite, at: datetime) -> None:
    """`suite` has the policy already."""
    if len(suite.policies) > 1 and (policy.seal or suite.policies[0].seal):
        raise Breach("seal_breach", f"{policy} was published, and a sealed suite has only one version.")
    if not (seal := policy.seal):
        return
    if policy.sealed_until > at + LONGEST_SEAL:
        raise Breach("seal_breach", f"{policy} is sealed for more than {LONGEST_SEAL.days} days.")
    if seal["task_bytes"].bit_count() != 1:
        raise Breach("seal_breach", f"The bound on the tasks of {policy} is not a power of two.")
    if (rules := policy.terms["challenge"]) and rules["payer"] != "sponsored":
        raise Breach("seal_breach", f"{policy} is sealed, yet lets runners pay, and so read its tasks.")


def check_opening(policy: Policy, at: datetime, latest: datetime) -> None:
    """`latest` is the latest time in the log so far, which shows a run that was dated back."""
    if policy.reveal:
        raise Breach("late_run", "The run was opened after its tasks were revealed.")
    if policy.seal and max(at, latest - CLOCK_SKEW) >= policy.sealed_until:
        raise Breach("late_run", f"The run was opened after its seal's time, {policy.seal['until']}.")


def check_order(policy: Policy, earlier: datetime, later: datetime) -> None:
    """One of the two times is its reveal's, which decides whether that is labelled early or late."""
    if earlier > later + CLOCK_SKEW:
        raise Breach("seal_breach", f"The reveal of {policy} has a time that its place in the log rules out.")


def is_overdue(policy: Policy, now: datetime) -> bool:
    return now > policy.sealed_until + REVEAL_GRACE


def check_revealed_in_time(policy: Policy, now: datetime) -> None:
    if policy.is_sealed() and is_overdue(policy, now):
        until = timestamp(policy.sealed_until)
        raise Breach("reveal_overdue", f"{policy} was sealed until {until}, and is still not revealed.")


def seal_as_shown(policy: Policy, log_size: int, *, overdue: bool) -> Document | None:
    if not (seal := policy.seal):
        return None
    shown = {"until": seal["until"], "commitment": seal["commitment"]}
    if policy.is_sealed(log_size) or not (reveal := policy.reveal):
        return shown | {"status": "overdue" if overdue else "sealed", "revealed_at": None, "salt": None}
    return shown | {
        "status": status_of_reveal(policy),
        "revealed_at": timestamp(reveal.at),
        "salt": reveal.salt,
    }


def status_of_reveal(policy: Policy) -> str:
    assert policy.reveal is not None
    if policy.reveal.at < policy.sealed_until:
        return "revealed_early"
    return "revealed_late" if is_overdue(policy, policy.reveal.at) else "revealed"


def caveats_of_reveal(policy: Policy, suites: Iterable[Suite]) -> Iterator[str]:
    if not (reveal := policy.reveal):
        return
    if (status := status_of_reveal(policy)) != "revealed":
        timing = "early, at a time of the operator's choosing" if status == "revealed_early" else "late"
        yield f"{policy} was revealed {timing}; the log does not show why."
    for twin in (twin for suite in suites for twin in suite.policies):
        is_earlier = twin.index < reveal.index and not twin.is_sealed(reveal.index)
        if is_earlier and twin.tasks_sha256(sealed=False) == reveal.tasks_sha256:
            yield f"The tasks of {policy} were public as {twin} before their reveal."
            return
