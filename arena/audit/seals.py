"""The rules of a seal that the log alone can show: its terms, its last run, and its reveal."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import pairwise

from arena.audit.chains import CLOCK_SKEW
from arena.audit.facts import Policy, Suite
from arena.audit.formats import v3
from arena.audit.formats.v2 import LONGEST_SEAL, REVEAL_GRACE
from arena.audit.report import Breach
from arena.audit.shapes import Document, show
from sable.canonical import timestamp

_NUMBERED_SCORER = re.compile("assertions/([1-9][0-9]{0,8})")


def check_publishing(policy: Policy, suite: Suite, at: datetime, latest: datetime) -> None:
    """`suite` has the policy already. `latest` is the latest time in the log so far."""
    if len(suite.policies) > 1 and (policy.seal or suite.policies[0].seal):
        _check_later_version(policy, suite.policies[-2], at, latest)
    if not (seal := policy.seal):
        return
    if policy.sealed_until > at + LONGEST_SEAL:
        raise Breach("seal_breach", f"{policy} is sealed for more than {LONGEST_SEAL.days} days.")
    if seal["task_bytes"].bit_count() != 1:
        raise Breach("seal_breach", f"The bound on the tasks of {policy} is not a power of two.")
    if (rules := policy.terms["challenge"]) and rules["payer"] != "sponsored":
        raise Breach("seal_breach", f"{policy} is sealed, yet lets runners pay, and so read its tasks.")


def _check_later_version(policy: Policy, before: Policy, at: datetime, latest: datetime) -> None:
    """A new version takes every row off the board, so under a seal only a later scorer may cause one."""
    rule = "A sealed suite gets a new version only for a later scorer, while its seal lasts."
    due = before.terms
    if (due["v"], policy.terms["v"]) == (2, 3):
        due = v3.restated(due, policy.terms)
    due = due | {"policy_version": policy.version, "judge": due["judge"] | {"scorer": policy.scorer}}
    if changed := sorted(key for key in due | policy.terms if due.get(key) != policy.terms.get(key)):
        raise Breach("seal_breach", f"{policy} differs from {before} in {', '.join(changed)}. {rule}")
    old, new = (_NUMBERED_SCORER.fullmatch(each.scorer) for each in (before, policy))
    if not (old and new and int(old[1]) < int(new[1])):
        raise Breach("seal_breach", f"{policy} names no later scorer than {before}. {rule}")
    if before.reveal or _is_past_its_time(before, at, latest):
        raise Breach("seal_breach", f"{policy} was published after its seal had ended. {rule}")


def _is_past_its_time(policy: Policy, at: datetime, latest: datetime) -> bool:
    return bool(policy.seal) and max(at, latest - CLOCK_SKEW) >= policy.sealed_until


def check_opening(policy: Policy, at: datetime, latest: datetime) -> None:
    """`latest` is the latest time in the log so far, which shows a run that was dated back."""
    if policy.reveal:
        raise Breach("late_run", "The run was opened after its tasks were revealed.")
    if policy.seal and _is_past_its_time(policy, at, latest):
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


def caveats_of_versions(suite: Suite) -> Iterator[str]:
    """The auditor never scores, so it cannot tell a new scorer from a new name for the old one."""
    for before, policy in pairwise(suite.policies):
        if policy.seal:
            yield (
                f"{policy} took the rows of {before} off a sealed board, for the scorer "
                f"{show(policy.scorer)}. The log does not show that a release of Sable has that scorer."
            )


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
