"""A runner's way into a challenge: a quote, then a run of exactly the contract that was quoted."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from arena import contracts
from arena.contracts import Contract
from arena.models import Run, Suite
from arena.policies import lock_suite
from arena.runs import RUN_JOB, open_run
from evals.models import Skill
from evals.runner.plan import Plan
from receipts.formats import Payer
from receipts.gateway.admit import screen
from receipts.gateway.calls import Billing
from receipts.ledger.holds import shortage_for
from sable.accounts.models import Account
from sable.canonical import sha256_hex
from sable.errors import CallFailed, SableError
from sable.money import format_usd
from sable.queue import enqueue


@dataclass(frozen=True, slots=True)
class Choice:
    model: str
    payer: Payer
    skill: str = ""


class RunInProgress(SableError):
    def __init__(self, run_id: str) -> None:
        super().__init__("run_in_progress", f"Your run {run_id} with this model is still open.", status=409)
        self.run_id = run_id


class HouseCannotPay(CallFailed):
    """The house lacks credit. It has a class of its own so that pages do not ask the runner to add any."""


def challenge_suites() -> QuerySet[Suite]:
    return Suite.objects.filter(has_challenge_board=True)


def quote(suite: Suite, runner: Account, choice: Choice) -> Contract:
    """Refuses what the policy forbids. Spends and stores nothing."""
    contracts.house_account()
    if choice.skill and Skill.objects.filter(pk=sha256_hex(choice.skill), withdrawn=True).exists():
        raise SableError("skill_withdrawn", "The operator has withdrawn this skill's text.", param="skill")
    return contracts.resolve(suite.current, choice.model, choice.payer, runner=runner, skill=choice.skill)


@transaction.atomic
def start(
    slug: str, runner: Account, choice: Choice, contract_sha256: str, quoted_log_size: int | None = None
) -> Run:
    """Opens and queues a run.

    `quoted_log_size` makes a repeated request harmless: if this runner has opened a run of this contract
    since the log had that size, that run is returned.
    """
    # Under this lock, two requests cannot both take the last of the budget, or the day's last run.
    suite = lock_suite(slug)
    if quoted_log_size is not None:
        since_quote = suite.runs.filter(runner=runner, log_index__gte=quoted_log_size)
        if begun := since_quote.filter(contract_sha256=contract_sha256).order_by("log_index").first():
            return begun
    contract = quote(suite, runner, choice)
    if contract.sha256 != contract_sha256:
        message = "The policy or a price has changed since that quote. Nothing was spent; read the new one."
        raise SableError("contract_changed", message, status=409)
    if obstacle := next(obstacles(suite, contract), None):
        raise obstacle
    run = open_run(contract, suite, contracts.house_account())
    enqueue(RUN_JOB, run.id)
    return run


def obstacles(suite: Suite, contract: Contract) -> Iterator[SableError]:
    """Each reason why a quoted run would be refused now."""
    runner = contract.runner
    assert runner is not None
    if run := suite.runs.filter(runner=runner, model=contract.target.model, ending="").first():
        yield RunInProgress(run.id)
    if not runs_left_today(suite, runner):
        message = f"You have no run left today (UTC): this challenge allows {suite.runs_per_day} a day."
        yield SableError("daily_limit", message, status=429)
    yield from _money_obstacles(suite, contract, runner)
    if contract.judge and contract.judge.endpoints[0].api_key is None:
        # Otherwise the runner would pay for answers that nothing can grade.
        yield SableError("platform_key_missing", "This deployment has no key for the judge.")
    if refusal := _prompt_refusal(contract):
        yield refusal


def runs_left_today(suite: Suite, runner: Account) -> int:
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    return max(0, suite.runs_per_day - suite.runs.filter(runner=runner, ran_at__gte=midnight).count())


def _money_obstacles(suite: Suite, contract: Contract, runner: Account) -> Iterator[SableError]:
    now, share = timezone.now(), contract.house_share_micro_usd
    if share > suite.sponsor_left_micro_usd:
        left = format_usd(suite.sponsor_left_micro_usd)
        message = f"The sponsor's budget has {left} left, and this run may need {format_usd(share)} of it."
        yield SableError("budget_exhausted", message, status=402)
    elif share and (shortage := shortage_for({contracts.house_account().pk: share}, now)):
        yield HouseCannotPay(shortage.error_class, "The house account cannot cover its share of this run.")
    ceiling = contract.ceiling_micro_usd
    if contract.payer is Payer.CREDITS and (shortage := shortage_for({runner.pk: ceiling}, now)):
        message = f"This run may cost {format_usd(ceiling)}, which your credit or monthly cap does not cover."
        yield CallFailed(shortage.error_class, message)


def _prompt_refusal(contract: Contract) -> CallFailed | None:
    """Guardrails are tried before the run opens, because opening it publishes the skill, blocked or not."""
    judge = Billing(contract.judge, 0, Payer.HOUSE) if contract.judge else None
    answers = Billing(contract.target, 0, contract.payer)  # nobody is charged, so no account is named
    plan = Plan("", contract.tasks, contract.settings, answers, judge, marking=contract.marking)
    return screen(plan.calls_by_task())[1]
