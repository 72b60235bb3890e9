"""Checks the settings of a suite, or of one of its variants."""

from functools import partial

from catalogue.parameters import UNSTATED
from catalogue.values import check_temperature
from evals.content import SETTING_KEYS, Metric, Settings, json_text
from evals.scoring import scorer
from evals.suitefiles.compiling import Compiler
from evals.suitefiles.options import check_options, check_parameters
from sable.limits import KIB, MAX_COMPLETION_TOKENS, MAX_PROMPT_BYTES, MAX_SAMPLES
from sable.reading.faults import Report, Trail
from sable.reading.fields import Fields, bounded_text, flag, one_of, shown, text, whole_number

_MAX_EXTRACT_BYTES = 4 * KIB  # every run's contract carries it into the log


def check_settings(fields: Fields, compiler: Compiler | None = None) -> Settings:
    compiler = compiler or Compiler(fields.report)
    read_extract = partial(_extract, compiler, (*fields.trail, "extract"))
    max_tokens, parameters = whole_number(1, MAX_COMPLETION_TOKENS), check_parameters(fields)
    if "temperature" in parameters and fields.has("temperature"):
        fields.refuse("temperature", "is among the parameters too; give it once")
    usual_temperature = None if "temperature" in fields.values else UNSTATED  # null sends none
    if "temperature" in parameters:
        usual_temperature = _temperature(f"{abs(parameters.pop('temperature')):.9f}")
    options = check_options(fields, compiler)
    fields.optional("scorer", _check_scorer, None)
    return Settings(
        max_tokens=fields.optional("max_tokens", max_tokens, None),
        temperature=fields.optional("temperature", _temperature, usual_temperature),
        system=fields.optional("system", lambda value: bounded_text(value, MAX_PROMPT_BYTES), "") or None,
        trim=fields.optional("trim", flag, False),
        samples=fields.optional("samples", whole_number(1, MAX_SAMPLES), 1),
        extract=fields.optional("extract", read_extract, None),
        parameters=json_text(parameters),
        options=json_text({key: value for key, value in options.items() if value}),
        metric=fields.optional("metric", one_of(Metric), Metric.PASS).value,
    )


def stated_settings(fields: Fields) -> frozenset[str]:
    """Those that are written, whatever their values. A temperature may be written among the parameters."""
    parameters = check_parameters(Fields(Report(), (), fields.values, fields.values))
    return frozenset(fields.values.keys() & SETTING_KEYS | parameters.keys() & {"temperature"})


def _extract(compiler: Compiler, trail: Trail, value: object) -> str | None:
    return str(compiler.read("extract", value, trail)) if bounded_text(value, _MAX_EXTRACT_BYTES) else None


def _check_scorer(value: object) -> None:
    """A file may name the scorer that it expects. The name chooses nothing, so it is not kept."""
    if text(value).strip() not in ("", scorer.NAME):
        raise ValueError(f"this release scores only with {scorer.NAME}, not {shown(value)}; remove this key")


def _temperature(value: object) -> str | None:
    return UNSTATED if str(value).strip().lower() == UNSTATED else check_temperature(value)
