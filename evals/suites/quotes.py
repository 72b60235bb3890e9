"""What a run of a suite would call, and the most that it could cost, at today's prices."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace

from catalogue.targets import Target, find_judge, find_target
from evals.asking.ceilings import Ceiling, Holds, Rate
from evals.asking.outlines import Outline
from evals.asking.requests import Role, request_for
from evals.content import OPTIONS, Settings, SuiteDraft, Task, finished, json_object, json_text
from evals.scoring.judge import MAX_TOKENS
from receipts.formats import Payer
from sable.errors import SableError
from sable.limits import MAX_AMOUNT_MICRO_USD
from sable.money import format_usd


@dataclass(frozen=True, slots=True)
class Lineup:
    """Where an eval's models are found, and how their calls are paid for."""

    target: Callable[[str], Target]
    judge: Callable[[], Target]
    payer: Payer


CATALOGUE = Lineup(find_target, find_judge, Payer.CREDITS)


@dataclass(frozen=True, slots=True)
class Quote:
    target: Target
    judge: Target | None
    ceiling_micro_usd: int  # the judge's share included
    judge_ceiling_micro_usd: int
    first_case_micro_usd: int  # what must be held for a run to begin


def quote(draft: SuiteDraft) -> Quote:
    """Refuses a model that the catalogue lacks, and a rubric with no judge. Variants are quoted apart."""
    return quote_outline(Outline.of(draft.tasks, draft.settings), draft.settings, draft.model or "")


def quote_outline(outline: Outline, settings: Settings, model: str, lineup: Lineup = CATALOGUE) -> Quote:
    target = lineup.target(model)
    _check_takes(target, outline.options)
    judge = lineup.judge() if outline.holds.is_judged else None
    ceiling = _priced(outline.holds, settings, target, judge)
    if ceiling.micro_usd > MAX_AMOUNT_MICRO_USD:
        message = f"A run could cost more than {format_usd(MAX_AMOUNT_MICRO_USD)}. Lower max_tokens."
        raise SableError("ceiling_too_high", message, param="max_tokens")
    return Quote(target, judge, ceiling.micro_usd, ceiling.judge_micro_usd, ceiling.first_task_micro_usd)


def ceiling_for(
    tasks: Iterable[Task], settings: Settings, target: Target, judge: Target | None, task_bytes: int | None
) -> Ceiling:
    """Of a public run. `task_bytes` is a seal's bound on the size of any task."""
    requests = [request_for(task, settings, task_bytes=task_bytes) for task in tasks]
    return _priced(Holds.of(requests), settings, target, judge)


def _priced(holds: Holds, settings: Settings, target: Target, judge: Target | None) -> Ceiling:
    rates: dict[Role, Rate] = {"answer": Rate(target.price, settings.max_tokens)}
    if judge:
        rates["judge"] = Rate(judge.price, judge_limit(judge))
    return holds.ceiling(rates, settings.samples)


def judge_limit(judge: Target | None) -> int:
    """The judge's token limit for a new policy or a new private run."""
    return (judge.judge_max_tokens if judge else None) or MAX_TOKENS


def as_sent(settings: Settings, target: Target) -> Settings:
    """Without what the model refuses, and with its own parameters where the suite sets none."""
    wanted = {**target.parameters, **json_object(settings.parameters)}
    return replace(
        settings,
        temperature=None if "temperature" in target.omit else settings.temperature,
        parameters=json_text({name: wanted[name] for name in sorted(wanted) if name not in target.omit}),
    )


def check_model_takes(target: Target, tasks: Iterable[Task], settings: Settings) -> None:
    """Refuses tools or a format that the model does not take, since dropping them would change the task."""
    if any(name in target.omit for name in OPTIONS):
        for task in tasks:
            _check_takes(target, finished(task, settings).asked)


def _check_takes(target: Target, sent: Container[str]) -> None:
    if refused := [name for name in OPTIONS if name in target.omit and name in sent]:
        message = f"The suite sends {' and '.join(refused)}, which {target.model} does not take."
        raise SableError("model_not_allowed", f"{message} Choose another model.", param="model")
