"""A pass runs each suite's roster at the house's cost, and is bounded before it starts."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cronsim import CronSim
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from arena import contracts
from arena.challenges.authored import budget_left_micro_usd
from arena.formats import Contract
from arena.models import Pass, Run, Suite
from arena.policies import lock_suite, tasks_of
from arena.runs import RUN_JOB, open_run
from arena.seals import has_ended
from catalogue.loading import lock_catalogue
from catalogue.targets import find_target
from receipts.formats import Payer
from sable.accounts.models import Account
from sable.background.queue import enqueue
from sable.errors import SableError
from sable.money import format_usd

logger = logging.getLogger(__name__)

# A scheduler that was down for longer skips the slot, so that starting one never spends by surprise.
SLOT_GRACE = timedelta(minutes=10)
MAX_PROPOSALS = 5  # a pass is quoted with no lock held, and again if its suites changed meanwhile
_ROSTER_HINT = "Set a roster in the admin, or with `sable load_suite FILE --roster MODEL`."


@dataclass(slots=True)
class Proposal:
    contracts: list[Contract] = field(default_factory=list)
    unfinished: list[Run] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # each with its reason
    of_authors: Counter[Account] = field(default_factory=Counter)  # what each one's budget must cover

    @property
    def ceiling_micro_usd(self) -> int:
        resumed = (
            run.terms["ceiling_micro_usd"] + run.terms["judge_ceiling_micro_usd"] for run in self.unfinished
        )
        return sum(contract.house_share_micro_usd for contract in self.contracts) + sum(resumed)

    def check(self) -> None:
        if not self.contracts and not self.unfinished:
            reasons = " ".join(self.skipped) or f"A pass runs only the models on a roster. {_ROSTER_HINT}"
            raise SableError("nothing_to_run", f"There is nothing to run. {reasons}")
        if self.ceiling_micro_usd > settings.SABLE_PASS_CEILING_MICRO_USD:
            limit = format_usd(settings.SABLE_PASS_CEILING_MICRO_USD)
            ceiling = format_usd(self.ceiling_micro_usd)
            message = (
                f"This pass may cost {ceiling}; SABLE_PASS_CEILING_USD allows {limit}. That is if every "
                "answer reaches its token limit; only what is used is charged. Raise that setting, run fewer "
                "suites or models at once, or lower max_tokens, in a suite or for a model in the catalogue."
            )
            raise SableError("pass_ceiling_exceeded", message, status=402)


def propose(slugs: Sequence[str] = (), models: Sequence[str] = ()) -> Proposal:
    """What a pass would run and the most it could cost. No slugs or no models means all of them."""
    contracts.house_account()
    chosen = {find_target(name).model for name in models}
    proposal, found = Proposal(), set()
    for suite in _suites(slugs):
        unfinished = [
            run for run in suite.runs.filter(runner=None, ending="") if not chosen or run.model in chosen
        ]
        proposal.unfinished += unfinished
        if not slugs and has_ended(suite.current, timezone.now()):
            continue  # it is over for good, so only a caller who names it is told
        roster = set(suite.roster.values_list("pk", flat=True))
        wanted, begun = roster & chosen if chosen else roster, {run.model for run in unfinished}
        if slugs and not (wanted or begun):
            proposal.skipped.append(f"Skipped {suite.slug}: its roster has no model to run. {_ROSTER_HINT}")
        found |= wanted | begun
        _add_contracts(proposal, suite, sorted(wanted - begun))
    for model in sorted(chosen - found):
        proposal.skipped.append(f"Skipped {model}: it is on no roster of this pass. {_ROSTER_HINT}")
    return proposal


def start(
    slugs: Sequence[str] = (),
    models: Sequence[str] = (),
    *,
    agreed_micro_usd: int | None = None,
    house_pass: Pass | None = None,
    is_overtaken: Callable[[], bool] = lambda: False,
    confirm: Callable[[Proposal], None] = lambda proposal: None,
) -> tuple[Proposal, list[Run]]:
    """Opens the runs, and returns them after any that an earlier pass left unfinished.

    `is_overtaken` is asked under the suites' locks, so two callers cannot both start the same pass.
    `confirm` may refuse each proposal that is about to be opened.
    """
    for _ in range(MAX_PROPOSALS):
        proposal = propose(slugs, models)
        proposal.check()
        confirm(proposal)
        if agreed_micro_usd is not None and proposal.ceiling_micro_usd > agreed_micro_usd:
            raise SableError("contract_changed", "The ceiling has risen since it was shown.", status=409)
        with transaction.atomic():
            if proposal.of_authors:
                lock_catalogue()  # as publishing does, so an author cannot budget the same money meanwhile
                if any(budget_left_micro_usd(who) < share for who, share in proposal.of_authors.items()):
                    continue
            # Every suite is locked before the first log entry, because the log's lock comes last.
            suites = {suite.pk: lock_suite(suite.slug) for suite in _suites(slugs)}
            if is_overtaken():
                raise SableError("pass_overtaken", "Another pass started first.", status=409)
            if all(_is_still_due(each, suites[each.policy.suite_id]) for each in proposal.contracts):
                return proposal, [*proposal.unfinished, *_open(proposal, suites, house_pass or Pass())]
    raise SableError("contract_changed", "The suites kept changing while the pass was quoted.", status=409)


def _is_still_due(contract: Contract, suite: Suite) -> bool:
    model = contract.target.model
    return (
        contract.policy.pk == suite.policy_id
        and not has_ended(suite.current, timezone.now())
        and suite.roster.filter(pk=model).exists()
        and not suite.runs.filter(runner=None, model=model, ending="").exists()
    )


def _open(proposal: Proposal, suites: dict[int, Suite], house_pass: Pass) -> list[Run]:
    house = contracts.house_account()
    house_pass.ceiling_micro_usd = proposal.ceiling_micro_usd
    house_pass.save()
    return [
        open_run(contract, suites[contract.policy.suite_id], house, house_pass=house_pass)
        for contract in proposal.contracts
    ]


def queue_runs(runs: Sequence[Run]) -> None:
    for run in runs:
        enqueue(RUN_JOB, run.id)


def start_if_due(now: datetime) -> None:
    slot = next(CronSim(settings.SABLE_PASS_SCHEDULE, now + timedelta(seconds=1), reverse=True))
    in_slot = Pass.objects.filter(slot=slot)
    if not settings.SABLE_HOUSE_ACCOUNT or now - slot > SLOT_GRACE or in_slot.exists():
        return
    try:
        proposal, runs = start(house_pass=Pass(slot=slot), is_overtaken=in_slot.exists)
    except SableError as error:
        # The slot is unique, so of two schedulers only one records it.
        if not Pass.objects.get_or_create(slot=slot)[1]:
            return
        problems = [error.message]
    else:
        problems = proposal.skipped
        queue_runs(runs)
    if problems:
        logger.warning("The pass for %s: %s", slot, " ".join(problems))
        in_slot.update(refusal="\n".join(problems))


def _suites(slugs: Sequence[str]) -> list[Suite]:
    suites = {suite.slug: suite for suite in Suite.objects.select_related("policy")}
    if unknown := sorted(set(slugs) - set(suites)):
        known = ", ".join(suites) or "none yet"
        raise SableError(
            "suite_not_found", f"There is no suite {unknown[0]!r}. The suites: {known}.", status=404
        )
    return [suite for slug, suite in suites.items() if not slugs or slug in slugs]


def _add_contracts(proposal: Proposal, suite: Suite, models: list[str]) -> None:
    """A suite or model that cannot be run is skipped by name, and the others go on."""
    tasks = None
    for model in models:
        try:
            tasks = tasks or tasks_of(suite.current)
            contract = contracts.resolve(suite.current, model, Payer.HOUSE, tasks=tasks)
            if suite.is_unreviewed and suite.author:
                _count_against(suite.author, contract.house_share_micro_usd, proposal)
            proposal.contracts.append(contract)
        except SableError as error:
            proposal.skipped.append(f"Skipped {model} on {suite.slug}: {error.message}")


def _count_against(author: Account, share_micro_usd: int, proposal: Proposal) -> None:
    """The operator who set a roster agreed to the tasks of that day, not to whatever an author puts there."""
    if share_micro_usd > (left := budget_left_micro_usd(author) - proposal.of_authors[author]):
        message = (
            f"Its author published this version, which may cost {format_usd(share_micro_usd)}, and has "
            f"{format_usd(left)} left of SABLE_AUTHOR_BUDGET_USD. An operator accepts it by saving the suite."
        )
        raise SableError("budget_exhausted", message, status=402)
    proposal.of_authors[author] += share_micro_usd
