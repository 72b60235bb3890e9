"""The rules of a seal that the log alone can show: its terms, its last run, and its reveal."""

from datetime import datetime, timedelta

from arena.audit.facts import Policy, Suite
from arena.audit.formats.v2 import LONGEST_SEAL, REVEAL_GRACE
from arena.audit.report import Breach
from arena.audit.shapes import Document
from sable.canonical import timestamp

CLOCK_SKEW = timedelta(hours=1)  # between a deployment's hosts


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
