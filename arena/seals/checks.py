"""What may be published under a seal, and what may be published over one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from arena import formats
from arena.models import Policy
from arena.seals import LONGEST
from evals.content import PaymentRule, RunSettings, SuiteDraft
from sable.canonical import timestamp
from sable.errors import Fault


def faults_of_new_seal(draft: SuiteDraft, current: Policy | None, now: datetime) -> Iterator[Fault]:
    if (until := draft.sealed_until) is None:
        return
    if current:
        cause = f"{draft.slug} is published already, and only a new suite can be sealed; give it a new slug"
        yield Fault("sealed_until", cause)
    if until <= now:
        yield Fault("sealed_until", f"{timestamp(until)} is in the past; it is now {timestamp(now)}")
    if until > now + LONGEST:
        latest = timestamp(now + LONGEST)
        yield Fault("sealed_until", f"a seal lasts at most {LONGEST.days} days, so until {latest}")
    if draft.challenge and draft.challenge.payer is not PaymentRule.SPONSORED:
        yield Fault(
            "challenge.payer",
            "a sealed challenge must be sponsored: a runner's own key would show the tasks in their "
            "provider's logs, and their credits would show what each call cost",
        )


def faults_of_edit(
    draft: SuiteDraft, tasks_sha256: str, challenge: RunSettings | None, sealed: Policy
) -> Iterator[Fault]:
    """`challenge` has its models' ids. The catalogue's changes do not count: the policy fixes its routes."""
    settings = formats.settings_from(sealed.terms, sealed.system)
    asked = replace(draft.settings, options=None, scorer=draft.settings.scorer or settings.scorer)
    differs = {
        "tasks": tasks_sha256 != sealed.tasks_id,
        "settings": asked != settings,
        "challenge's rules": not _has_same_rules(challenge, sealed),
        "sealed_until": draft.sealed_until != sealed.sealed_until,
    }
    if changed := [name for name, is_changed in differs.items() if is_changed]:
        yield Fault(
            "",
            f"{draft.slug} was published under a seal, so it keeps its one version, and this changes its "
            f"{' and '.join(changed)}. Otherwise bad results could be superseded. Publish this under a new "
            "slug; only the name, roster, budget and runs a day can change here",
        )


def _has_same_rules(challenge: RunSettings | None, policy: Policy) -> bool:
    rules = policy.terms["challenge"]
    if not (challenge and rules):
        return not (challenge or rules)
    asked = [challenge.mode, list(challenge.models), challenge.payer, challenge.max_skill_bytes]
    return asked == [rules[name] for name in ("mode", "models", "payer", "max_skill_bytes")]
