"""Labels the cells of the admin's lists, so that tables.css can fold them as it does the site's tables."""

from collections.abc import Iterable, Sequence
from typing import Any

from django import template
from django.utils.html import format_html, strip_tags
from django.utils.safestring import mark_safe
from django.utils.text import capfirst

register = template.Library()

_MOST_CHARS_IN_HALF_A_LINE = 24


@register.filter
def labelled(rows: Iterable[Iterable[str]], headers: Sequence[dict[str, Any]]) -> list[list[str]]:
    """Django has drawn and escaped each cell already, and each begins with its tag and a class."""
    return [[_labelled(cell, each["text"]) for cell, each in zip(row, headers, strict=True)] for row in rows]


def _labelled(cell: str, heading: str) -> str:
    if not cell.startswith('<td class="field-'):  # the row's own heading, or its checkbox
        return cell
    is_long = len(strip_tags(cell)) > _MOST_CHARS_IN_HALF_A_LINE
    opening = format_html('<td data-label="{}" class="{}', capfirst(heading), "long " if is_long else "")
    return mark_safe(opening + cell.removeprefix('<td class="'))
