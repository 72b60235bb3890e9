from django import template

from evals.pages.asked import shown_options, shown_task
from evals.scoring.assertions import Assertion
from evals.scoring.display import expectation, shown_values
from evals.scoring.statistics import SIGNIFICANCE

register = template.Library()
register.filter(shown_task)
register.filter(shown_options)


@register.filter
def values(assertion: Assertion) -> tuple[str | int, ...]:
    return tuple(shown_values(assertion.type, assertion.value))


@register.filter
def expected(assertion: Assertion) -> str | None:
    return expectation(assertion.type, assertion.value)


@register.filter
def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}".rstrip("0").rstrip(".")


@register.filter
def is_significant(p: float) -> bool:
    return p < SIGNIFICANCE
