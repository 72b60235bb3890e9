"""What `sable init` does to suites and runs that name another scorer than this release's.

Each step can be repeated, and two hosts may take it at the same time.
"""

from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone

from arena import formats, runs
from arena.models import Policy, Run, Suite
from arena.policies import lock_suite, log_policy
from arena.seals import has_ended
from evals import models as private
from evals.runner.driver import abandon
from evals.runs import lifecycle
from evals.scoring import scorer

OLD_DEFAULT_MAX_TOKENS = 256


def renew_policies() -> Iterator[Policy]:
    """Gives each suite that names an older scorer its next version, in which nothing else differs."""
    for suite in _suites():
        if scorer.replaces(suite.current.scorer) and (policy := _renew(suite.slug)):
            yield policy


def abandon_runs() -> Iterator[str]:
    """Ends the open runs that this release's scorer may not score, and yields their ids."""
    for public in list(Run.objects.filter(ending="")):
        if public.terms["judge"]["scorer"] != scorer.NAME and abandon(runs.assignment_for(public)):
            yield public.id
    for run in list(private.Run.objects.filter(ending="").exclude(scorer=scorer.NAME)):
        if abandon(lifecycle.assignment_for(run)):
            yield run.id


def suites_with_old_limit() -> list[str]:
    """Their slugs. A sealed suite is left out, because its settings cannot be changed."""
    return [
        suite.slug
        for suite in _suites()
        if suite.current.terms["settings"]["max_tokens"] == OLD_DEFAULT_MAX_TOKENS
        and not suite.current.sealed_until
    ]


def _suites() -> list[Suite]:
    return list(Suite.objects.select_related("policy").defer("policy__system"))


@transaction.atomic
def _renew(slug: str) -> Policy | None:
    suite, now = lock_suite(slug), timezone.now()
    policy = suite.current  # read under the lock, since another host may have renewed it meanwhile
    # No run can open once a seal has ended, so a new version would leave that board empty for good.
    if not scorer.replaces(policy.scorer) or has_ended(policy, now):
        return None
    terms = formats.restated(policy.terms)
    terms = terms | {"policy_version": policy.version + 1, "judge": terms["judge"] | {"scorer": scorer.NAME}}
    kept = ("tasks_id", "tasks_bytes", "distinct_tasks", "system", "sealed_until", "salt")
    suite.policy = log_policy(suite, terms, now, **{name: getattr(policy, name) for name in kept})
    suite.save(update_fields=["policy"])
    return suite.policy
