"""What may be published under a seal, and what may be published over one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from arena import formats
from arena.models import Policy
from arena.seals import LONGEST, bound_on_tasks
from catalogue.targets import Target
from evals.content import PaymentRule, RunSettings, SuiteDraft
from evals.suites.quotes import holds_of, priced
from sable.accounts.models import Account
from sable.canonical import sha256_hex, timestamp
from sable.errors import Fault, InvalidInput
from sable.money import format_usd

_IS_SEALED = Q(sealed_until__isnull=False, revealed_at=None)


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
    # The system text goes by its hash, so that the original file can mend a stored one that was damaged.
    system = draft.settings.system
    settings = formats.settings_from(sealed.terms, system)
    has_its_system = (sha256_hex(system) if system else None) == sealed.terms["settings"]["system_sha256"]
    asked = replace(draft.settings, options=None)
    differs = {
        "tasks": tasks_sha256 != sealed.tasks_id,
        "settings": asked != settings or not has_its_system,
        "challenge's rules": not _has_same_rules(challenge, sealed),
        "sealed_until": draft.sealed_until != sealed.sealed_until,
    }
    until = sealed.terms["seal"]["until"]
    if changed := [name for name, is_changed in differs.items() if is_changed]:
        yield Fault(
            "",
            f"{draft.slug} was published under a seal, so it cannot be edited, and this changes its "
            f"{' and '.join(changed)}. Otherwise bad results could be superseded. Publish this under a new "
            "slug. Only the name, roster, budget and runs a day can change here, "
            f"with sealed_until still {until}",
        )


def notice_of_public_twin(draft: SuiteDraft, tasks_sha256: Callable[[], str]) -> str | None:
    others = Policy.objects.exclude(suite__slug=draft.slug or "").exclude(_IS_SEALED)
    if draft.sealed_until and (public := others.filter(tasks=tasks_sha256()).first()):
        return f"These very tasks are public as {public}, so a seal cannot hide them."
    return None


def refuse_to_give_away(draft: SuiteDraft, tasks_sha256: Callable[[], str], author: Account | None) -> None:
    """An author is not told of another's sealed twin, which would confirm a guess at its tasks."""
    longer = Policy.objects.filter(_IS_SEALED, sealed_until__gt=draft.sealed_until or timezone.now())
    if author:
        longer = longer.filter(suite__author=author)
    if not (longer.exists() and (sealed := longer.filter(tasks=tasks_sha256()).first())):
        return
    # A twin that is published already gives nothing more away.
    if not Policy.objects.filter(suite__slug=draft.slug or "", tasks=sealed.tasks_id).exists():
        cause = (
            f"These very tasks are sealed as {sealed}, and this would give them away. Seal this suite until "
            f"{sealed.terms['seal']['until']} too, or wait for that one's reveal."
        )
        raise InvalidInput.at("", cause)


def notice_of_budget(draft: SuiteDraft, models: Sequence[Target], judge: Target | None) -> str | None:
    """A seal or a default limit puts a ceiling far above the cost, so an ample budget may start no run."""
    if not ((rules := draft.challenge) and rules.payer is PaymentRule.SPONSORED and models):
        return None
    if draft.settings.max_tokens and not draft.sealed_until:
        return None
    holds = holds_of(draft.tasks, draft.settings, bound_on_tasks(draft) if draft.sealed_until else None)
    needed = min(priced(holds, draft.settings, each, judge).micro_usd for each in models)
    if needed <= (budget := rules.sponsor_budget_micro_usd or 0):
        return None
    return (
        f"No run could start: even on the cheapest model one sets aside {format_usd(needed)} until it "
        f"closes, and the budget is {format_usd(budget)}. Raise the budget, or state a lower max_tokens."
    )


def _has_same_rules(challenge: RunSettings | None, policy: Policy) -> bool:
    rules = policy.terms["challenge"]
    if not (challenge and rules):
        return not (challenge or rules)
    asked = [challenge.mode, list(challenge.models), challenge.payer, challenge.max_skill_bytes]
    return asked == [rules[name] for name in ("mode", "models", "payer", "max_skill_bytes")]
