"""What a run of a suite would call, and the most that it could cost, at today's prices."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace

from catalogue.targets import Target, find_judge, find_target
from evals.asking.outlines import Outline
from evals.content import OPTIONS, Settings, SuiteDraft, Task, finished, json_object, json_text
from evals.scoring.judge import MAX_TOKENS, TRIES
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
    first_case_micro_usd: int = 0  # what must be held for a run to begin


def quote(draft: SuiteDraft, lineup: Lineup = CATALOGUE) -> Quote:
    """Refuses a model that the catalogue lacks, and a rubric with no judge. Variants are quoted apart."""
    return quote_outline(Outline.of(draft.tasks, draft.settings), draft.settings, draft.model or "", lineup)


def quote_outline(outline: Outline, settings: Settings, model: str, lineup: Lineup = CATALOGUE) -> Quote:
    target = lineup.target(model)
    _check_takes(target, outline.options)
    judge = lineup.judge() if outline.judgings.counts else None
    judging, first = 0, outline.answers.first_micro_usd(target.price, settings.max_tokens)
    if judge:
        terms = judge.price, judge_limit(judge)
        judging = TRIES * settings.samples * outline.judgings.total_micro_usd(*terms)
        first += TRIES * outline.judgings.first_micro_usd(*terms) if outline.is_first_judged else 0
    ceiling = settings.samples * outline.answers.total_micro_usd(target.price, settings.max_tokens) + judging
    if ceiling > MAX_AMOUNT_MICRO_USD:
        message = f"A run could cost more than {format_usd(MAX_AMOUNT_MICRO_USD)}. Lower max_tokens."
        raise SableError("ceiling_too_high", message, param="max_tokens")
    return Quote(target, judge, ceiling, judging, first)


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
    """A parameter that a model refuses is left out. Without its tools or format, a task would be another."""
    if any(name in target.omit for name in OPTIONS):
        for task in tasks:
            _check_takes(target, finished(task, settings).asked)


def ceiling_today(draft: SuiteDraft) -> int | None:
    """None if the suite cannot run now, as when its model has left the catalogue."""
    try:
        return quote(draft).ceiling_micro_usd
    except SableError:
        return None


def _check_takes(target: Target, sent: Container[str]) -> None:
    if refused := [name for name in OPTIONS if name in target.omit and name in sent]:
        message = f"The suite sends {' and '.join(refused)}, which {target.model} does not take."
        raise SableError("model_not_allowed", f"{message} Choose another model.", param="model")
