"""The validator that every format ends in, and its inverse."""

import re
from decimal import Decimal
from enum import StrEnum
from typing import Any

from catalogue.files import check_model_id
from evals.content import (
    OPTIONS,
    Mode,
    PaymentRule,
    RunSettings,
    Settings,
    SuiteDraft,
    Task,
    json_object,
    json_text,
    task_document,
)
from evals.scoring.scorers import SCORERS
from evals.scoring.values import PATTERN
from evals.suitefiles.clashes import check_public_tags, check_together
from evals.suitefiles.options import check_options, check_parameters
from evals.suitefiles.tasks import check_tasks
from sable import patterns
from sable.limits import (
    KIB,
    MAX_COMPLETION_TOKENS,
    MAX_ID_CHARS,
    MAX_PROMPT_BYTES,
    MAX_SAMPLES,
    MAX_SKILL_BYTES,
)
from sable.reading.faults import Report, quoted
from sable.reading.fields import (
    Fields,
    bounded_text,
    display_name,
    flag,
    micro_usd,
    one_of,
    shown,
    text,
    whole_number,
)

OPTION_KEYS = (
    "name",
    "model",
    "slug",
    "roster",
    "max_tokens",
    "temperature",
    "system",
    "trim",
    "scorer",
    "samples",
    "extract",
    "parameters",
    *OPTIONS,
    "challenge",
)
_SUITE_KEYS = ("cases", "tasks", *OPTION_KEYS)
_CHALLENGE_KEYS = ("mode", "models", "payer", "max_skill_bytes", "sponsor_budget_usd", "runs_per_day")
_MAX_RUNS_PER_DAY = 1_000_000
_MAX_EXTRACT_BYTES = 4 * KIB  # every run's contract carries it into the log
_SLUG = re.compile(r"[a-z0-9][a-z0-9._-]*")
_DECIMAL = re.compile(r"(?=\.?[0-9])[0-9]{0,3}(?:\.[0-9]{0,20})?(?:[eE][-+]?0?[0-9])?")


class Kind(StrEnum):
    EVAL = "eval"
    ARENA = "arena"

    @property
    def default_max_tokens(self) -> int:
        return 1024 if self is Kind.EVAL else 256


def suite_from_document(document: Any, kind: Kind) -> SuiteDraft:
    """Takes a parsed tree or plain Python values. Raises InvalidInput with every fault."""
    return check_suite(document, kind, Report())


def suite_document(draft: SuiteDraft) -> dict[str, Any]:
    """The body that creates this eval. A name or model that was not given is null."""
    return {
        "name": draft.name,
        "model": draft.model,
        "max_tokens": draft.settings.max_tokens,
        "temperature": draft.settings.temperature,
        "system": draft.settings.system,
        "trim": draft.settings.trim,
        **later_settings(draft.settings),
        "cases": [task_document(task, "input") for task in draft.tasks],
    }


def later_settings(settings: Settings) -> dict[str, Any]:
    """Those that release 0.1.0 lacks. Each is left out unless it is used, so that it can take the rest."""
    given = {
        "scorer": settings.scorer,
        "samples": settings.samples > 1 and settings.samples,
        "extract": settings.extract,
        "parameters": json_object(settings.parameters),
    }
    return {key: value for key, value in given.items() if value} | json_object(settings.options)


def check_suite(document: Any, kind: Kind, report: Report) -> SuiteDraft:
    """`report` holds the faults that a format's reader has found, and knows that format's places."""
    fields = Fields(report, (), document, _SUITE_KEYS)
    name = fields.optional("name", display_name, None)
    model = fields.optional("model", check_model_id, None)
    slug = fields.optional("slug", check_slug, None)
    roster = fields.distinct("roster", check_model_id) if fields.has("roster") else None
    settings = _settings(fields, kind)
    is_public = kind is Kind.ARENA
    key = fields.spelling("tasks", "cases") if is_public else fields.spelling("cases", "tasks")
    tasks = check_tasks(fields, key, "prompt" if is_public else "input", is_public=is_public)
    if not report.count:  # or a part that was refused would be reported again as missing
        check_together(settings, tasks, report, key)
    if is_public:
        check_public_tags(tasks, report, key)
    challenge = None
    if fields.has("challenge"):
        challenge = _challenge(fields.child("challenge", _CHALLENGE_KEYS), tasks)
    report.raise_faults()
    return SuiteDraft(tasks, settings, name, model, slug, roster, challenge, report.warnings)


def check_slug(value: object) -> str:
    slug = text(value)
    if len(slug) > MAX_ID_CHARS or not _SLUG.fullmatch(slug):
        raise ValueError(
            f"{quoted(slug)} must be 1 to {MAX_ID_CHARS} lower-case letters, digits and . _ - "
            "and must not start with punctuation"
        )
    return slug


def _settings(fields: Fields, kind: Kind) -> Settings:
    max_tokens, parameters = whole_number(1, MAX_COMPLETION_TOKENS), check_parameters(fields)
    if "temperature" in parameters and fields.has("temperature"):
        fields.refuse("temperature", "is among the parameters too; give it once")
    usual_temperature = _temperature(f"{abs(parameters.pop('temperature', 0)):.9f}")
    options = check_options(fields)
    return Settings(
        max_tokens=fields.optional("max_tokens", max_tokens, kind.default_max_tokens),
        temperature=fields.optional("temperature", _temperature, usual_temperature),
        system=fields.optional("system", lambda value: bounded_text(value, MAX_PROMPT_BYTES), "") or None,
        trim=fields.optional("trim", flag, False),
        scorer=fields.optional("scorer", _scorer, None),
        samples=fields.optional("samples", whole_number(1, MAX_SAMPLES), 1),
        extract=fields.optional("extract", _extract, None),
        parameters=json_text(parameters),
        options=json_text({key: value for key, value in options.items() if value}),
    )


def _extract(value: object) -> str | None:
    if not bounded_text(value, _MAX_EXTRACT_BYTES):
        return None
    if not patterns.has_group(pattern := str(PATTERN.read(value))):
        raise ValueError("needs a group: put parentheses around the part to check, as in 'answer is (.*)'")
    return pattern


def _scorer(value: object) -> str | None:
    if (name := text(value).strip()) and name not in SCORERS:
        raise ValueError(f"expected one of {', '.join(SCORERS)}, found {shown(value)}")
    return name or None


def _temperature(value: object) -> str:
    written = str(value).strip() if isinstance(value, str | int | float | Decimal) else ""
    if not _DECIMAL.fullmatch(written) or Decimal(written) > 2:
        raise ValueError(f"expected a number from 0 to 2, such as 0.7, found {shown(value)}")
    return f"{Decimal(written).normalize():f}"


def _challenge(fields: Fields, tasks: tuple[Task, ...]) -> RunSettings:
    usual = RunSettings(Mode.OPEN)
    faults_before = fields.report.count
    mode = fields.required("mode", one_of(Mode), usual.mode)
    models = fields.distinct("models", check_model_id)
    if fields.report.count == faults_before and (cause := _models_fault(mode, len(models))):
        fields.refuse("models", cause)
    payer = fields.optional("payer", one_of(PaymentRule), usual.payer)
    if fields.is_mapping and not fields.has("sponsor_budget_usd"):
        if payer is PaymentRule.SPONSORED:
            fields.refuse("sponsor_budget_usd", "is required, because the house pays for sponsored runs")
        elif any(task.rubrics for task in tasks):
            fields.refuse("sponsor_budget_usd", "is required, because the house pays the judge of a rubric")
    return RunSettings(
        mode=mode,
        models=models,
        payer=payer,
        max_skill_bytes=fields.optional(
            "max_skill_bytes", whole_number(0, MAX_SKILL_BYTES), usual.max_skill_bytes
        ),
        sponsor_budget_micro_usd=fields.optional("sponsor_budget_usd", micro_usd, None),
        runs_per_day=fields.optional("runs_per_day", whole_number(0, _MAX_RUNS_PER_DAY), usual.runs_per_day),
    )


def _models_fault(mode: Mode, count: int) -> str | None:
    if mode is Mode.PINNED and count != 1:
        return f"a pinned challenge needs exactly one model, and this has {count}"
    if mode is Mode.ALLOWLIST and not count:
        return "an allowlist challenge needs at least one model"
    if mode is Mode.OPEN and count:
        return "an open challenge takes any model; remove the list, or use mode allowlist"
    return None
