"""Publishing a suite, and reading back what a policy holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from arena import formats
from arena.formats.notices import first_use_notice
from arena.formats.v1 import Version1
from arena.models import Policy, Suite, TaskList
from arena.seals import Seal, new_seal
from arena.seals.checks import faults_of_edit, faults_of_new_seal, notice_of_budget, notices_of_twins
from arena.stored_tasks import StoredTasks
from catalogue.loading import lock_catalogue
from catalogue.targets import Target, all_targets, find_judge, find_target
from evals.content import (
    Mode,
    PaymentRule,
    RunSettings,
    SuiteDraft,
    Task,
    canonical_tasks,
    count_distinct,
    finished,
)
from evals.scoring.scorers import Marking, newest_marking
from receipts.log import store
from sable.accounts.models import Account
from sable.canonical import sha256_hex
from sable.errors import Fault, InvalidInput, SableError
from sable.reading.faults import in_written_order


@dataclass(frozen=True, slots=True)
class Cast:
    """The catalogue's models behind the names in a draft."""

    roster: list[Any] | None  # models' ids
    challenge: RunSettings | None
    pinned: Target | None
    judge: Target | None


@dataclass(frozen=True, slots=True)
class Prepared:
    """A draft with all that takes a reading of its tasks worked out, so that no lock is held for that."""

    draft: SuiteDraft
    oldest_version: Version1
    needs_judge: bool
    tasks: TaskList
    tasks_bytes: int
    tasks_are_stored: bool  # and undamaged. No list is ever deleted, so this stays true.
    distinct_tasks: int
    seal: Seal | None  # used only if the suite is new


def publish(draft: SuiteDraft, *, author: Account | None = None) -> Suite:
    """Creates the suite, or updates it. A policy is added only if the draft differs from the current one."""
    return publish_prepared(prepare(draft), author=author)


def prepare(draft: SuiteDraft) -> Prepared:
    # Each task carries the suite's tools, so that its receipts sign all that was sent.
    published = [finished(task, draft.settings) for task in draft.tasks]
    canonical = canonical_tasks(published)
    tasks = TaskList(sha256=sha256_hex(canonical), canonical_tasks=canonical)
    stored = TaskList.objects.filter(pk=tasks.pk).values_list("canonical_tasks", flat=True).first()
    return Prepared(
        draft=draft,
        oldest_version=formats.version_for(draft),
        needs_judge=_needs_judge(draft),
        tasks=tasks,
        tasks_bytes=len(canonical.encode()),
        tasks_are_stored=stored == canonical,
        distinct_tasks=count_distinct(published),
        seal=new_seal(draft, draft.sealed_until, canonical) if draft.sealed_until else None,
    )


@transaction.atomic
def publish_prepared(prepared: Prepared, *, author: Account | None = None) -> Suite:
    # Until the commit no model can leave the catalogue or change its route, and no other suite is published.
    lock_catalogue()
    draft = prepared.draft
    cast = _cast(draft, lambda: prepared.tasks.sha256, needs_judge=prepared.needs_judge)
    assert draft.slug is not None
    Suite.objects.get_or_create(slug=draft.slug, defaults={"name": draft.slug, "author": author})
    suite = lock_suite(draft.slug)
    suite.name = draft.name or suite.name
    if cast.challenge:
        suite.has_challenge_board = True
        suite.runs_per_day = cast.challenge.runs_per_day
        suite.sponsor_budget_micro_usd = cast.challenge.sponsor_budget_micro_usd
    if cast.roster is not None:
        suite.roster.set(cast.roster)
    suite.policy = _policy_for(suite, prepared, cast)
    suite.save()
    return suite


def warnings_before(draft: SuiteDraft, *, by_operator: bool = True) -> tuple[Fault, ...]:
    """What its publisher should know. Call it first: publishing ends a notice about the format."""
    cast = check_draft(draft)
    notices = [first_use_notice(formats.version_for(draft, cast.judge, cast.pinned).number)]
    if draft.sealed_until and cast.challenge:
        models = list(map(find_target, cast.challenge.models)) or all_targets()
        notices.append(notice_of_budget(draft, models, cast.judge))
    notices.append(_notice_of_roster(draft, cast))
    notices += notices_of_twins(draft, partial(_tasks_sha256, draft), by_operator=by_operator)
    return (*draft.warnings, *(Fault("", notice) for notice in notices if notice))


def _notice_of_roster(draft: SuiteDraft, cast: Cast) -> str | None:
    """A draft with no roster keeps the suite's, which its Run Settings may no longer allow."""
    if cast.roster is not None or not (cast.challenge and cast.challenge.models):
        return None
    kept = Suite.roster.through.objects.filter(suite__slug=draft.slug).exclude(
        model__in=cast.challenge.models
    )
    if not (outside := ", ".join(sorted(kept.values_list("model", flat=True)))):
        return None
    return (
        f"The suite's roster has {outside}, which these Run Settings do not allow. Every pass will skip "
        "that part of it until an operator changes the roster."
    )


def lock_suite(slug: str) -> Suite:
    """Orders publishing, opening and closing, so each sees the policy and budget that the last left."""
    return Suite.objects.select_for_update(no_key=True).get(slug=slug)


def check_draft(draft: SuiteDraft) -> Cast:
    """The checks that need the catalogue. Raises InvalidInput with every fault."""
    return _cast(draft, partial(_tasks_sha256, draft), needs_judge=_needs_judge(draft))


def _tasks_sha256(draft: SuiteDraft) -> str:
    return sha256_hex(canonical_tasks(finished(task, draft.settings) for task in draft.tasks))


def _needs_judge(draft: SuiteDraft) -> bool:
    return any(task.rubrics for task in draft.tasks)


def _cast(draft: SuiteDraft, tasks_sha256: Callable[[], str], *, needs_judge: bool) -> Cast:
    faults = [] if draft.slug else [Fault("slug", "an arena suite needs a slug, such as sums")]
    roster = _targets(draft.roster or (), "roster", faults)
    challenge, pinned, judge = draft.challenge, None, None
    if challenge:
        allowed = _targets(challenge.models, "challenge.models", faults)
        challenge = replace(challenge, models=tuple(allowed))
        if challenge.mode is Mode.PINNED and allowed:
            pinned = _pinned(next(iter(allowed.values())), challenge, faults)
        if allowed and (outside := set(roster) - set(allowed)):
            remedy = f"a roster may hold only the challenge's own models, here {', '.join(allowed)}"
            cause = f"the challenge does not allow {', '.join(sorted(outside))}; {remedy}"
            faults.append(Fault("roster", cause))
    if needs_judge:
        try:
            judge = find_judge()
        except SableError as error:
            faults.append(Fault("tasks", error.message))
    current = Policy.objects.filter(suite__slug=draft.slug or "").order_by("version").last()
    if not (current and current.sealed_until):
        faults += faults_of_new_seal(draft, current, timezone.now())
    elif not faults:
        faults += faults_of_edit(draft, tasks_sha256(), challenge, current)
    if faults:
        raise InvalidInput(in_written_order(faults, draft.positions))
    return Cast(None if draft.roster is None else list(roster), challenge, pinned, judge)


def tasks_of(policy: Policy) -> tuple[Task, ...]:
    """Refuses tasks or a system text that are no longer the ones that the policy names."""
    stored = StoredTasks(policy)
    stored.check()
    return tuple(stored)


def draft_of(suite: Suite, tasks: tuple[Task, ...] | None = None) -> SuiteDraft:
    """The suite as it stands, ready to be edited and published again, by the newest scorer if it changes.

    A caller that only shows it may give a few `tasks`, and the rest are then not read.
    """
    policy = suite.current
    return SuiteDraft(
        tasks=tasks or tasks_of(policy),
        settings=replace(formats.settings_from(policy.terms, policy.system), scorer=None),
        name=suite.name,
        slug=suite.slug,
        roster=tuple(suite.roster.values_list("pk", flat=True)),
        challenge=_run_settings(suite, policy),
        sealed_until=policy.sealed_until,
    )


def last_run_settings(suite: Suite) -> RunSettings | None:
    """Those that a challenge had when it was closed, for whoever opens it again."""
    policies = suite.policies.defer("system").order_by("-version") if suite.has_challenge_board else ()
    return next(filter(None, (_run_settings(suite, policy) for policy in policies)), None)


def _run_settings(suite: Suite, policy: Policy) -> RunSettings | None:
    if not (rules := policy.terms["challenge"]):
        return None
    return RunSettings(
        mode=Mode(rules["mode"]),
        models=tuple(rules["models"]),
        payer=PaymentRule(rules["payer"]),
        max_skill_bytes=rules["max_skill_bytes"],
        sponsor_budget_micro_usd=suite.sponsor_budget_micro_usd,
        runs_per_day=suite.runs_per_day,
    )


def _targets(names: Sequence[str], place: str, faults: list[Fault]) -> dict[str, Target]:
    targets = []
    for index, name in enumerate(names):
        try:
            targets.append(find_target(name))
        except SableError as error:
            faults.append(Fault(f"{place}[{index}]", error.message))
    return {target.model: target for target in targets}


def _pinned(target: Target, challenge: RunSettings, faults: list[Fault]) -> Target:
    if challenge.payer is not PaymentRule.RUNNER_KEY:
        return target
    endpoints = tuple(endpoint for endpoint in target.endpoints if endpoint.runner_keys)
    if not endpoints:
        faults.append(Fault("challenge.payer", f"no engine of {target.model} takes runners' keys"))
    return replace(target, endpoints=endpoints)


def _policy_for(suite: Suite, prepared: Prepared, cast: Cast) -> Policy:
    draft, tasks = prepared.draft, prepared.tasks
    if not prepared.tasks_are_stored:
        tasks.save()  # which also mends a text that was damaged
    Policy.objects.filter(tasks=tasks, distinct_tasks=None).update(distinct_tasks=prepared.distinct_tasks)
    current, system = suite.policy, draft.settings.system or ""
    if current and current.sealed_until:  # an edit was refused before this, so there is only mending to do
        current.system = system
        current.save(update_fields=["system"])
        return current
    if current and (current.text, current.system) == (
        text_as_current(current, draft, cast, prepared),
        system,
    ):
        return current
    version, now = current.version + 1 if current else 1, timezone.now()
    text = _policy_text(draft, cast, prepared.oldest_version, tasks.sha256)(
        version=version, marking=_newest_marking(draft, cast), seal=prepared.seal
    )
    return suite.policies.create(
        version=version,
        text=text,
        sha256=sha256_hex(text),
        tasks=tasks,
        tasks_bytes=prepared.tasks_bytes,
        system=system,
        published_at=now,
        distinct_tasks=prepared.distinct_tasks,
        sealed_until=draft.sealed_until,
        salt=prepared.seal.salt if prepared.seal else "",
        log_index=store.append("policy.published", {"policy": text}, now),
    )


def text_as_current(current: Policy, draft: SuiteDraft, cast: Cast, prepared: Prepared | None = None) -> str:
    """`current`'s own text, unless publishing would make a new version. Empty if its scorer is unknown.

    With nothing `prepared`, the draft is taken to have the same tasks.
    """
    if not (kept := _marking_if_known(current)):
        return ""
    # A newer scorer is no reason for a new version, which would unrank every row. It comes with the next.
    newest = _newest_marking(draft, cast)
    scorer = newest.scorer if draft.settings.scorer else kept.scorer
    marking = replace(kept, scorer=scorer, judge_max_tokens=newest.judge_max_tokens)
    oldest = prepared.oldest_version if prepared else formats.version_for(draft)
    text_of = _policy_text(draft, cast, oldest, prepared.tasks.sha256 if prepared else current.tasks_id)
    return text_of(version=current.version, marking=marking)


def _policy_text(draft: SuiteDraft, cast: Cast, oldest: Version1, tasks_sha256: str) -> Callable[..., str]:
    return partial(
        formats.version_with(oldest, cast.judge, cast.pinned).policy_text,
        slug=draft.slug or "",
        tasks_sha256=tasks_sha256,
        total=len(draft.tasks),
        settings=draft.settings,
        judge_model=cast.judge,
        challenge=cast.challenge,
        pinned_model=cast.pinned,
    )


def _newest_marking(draft: SuiteDraft, cast: Cast) -> Marking:
    return newest_marking(draft.settings.scorer, cast.judge.judge_max_tokens if cast.judge else None)


def _marking_if_known(policy: Policy) -> Marking | None:
    try:
        return formats.marking_from(policy.terms)
    except SableError:
        return None
