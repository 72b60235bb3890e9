"""Filters and tags that every template has."""

from django import template
from django.urls import reverse
from django.utils.html import format_html

from sable.errors import ErrorClass
from sable.money import column_usd, format_usd
from sable.pages.wording import failure_in_words, in_words, status_in_words

register = template.Library()
register.filter(failure_in_words)
register.filter(in_words)
register.filter(status_in_words)


@register.filter
def usd(micro_usd: int | None) -> str:
    """Two decimals for whole cents, and otherwise all six."""
    return "" if micro_usd is None else column_usd(micro_usd) if micro_usd % 10_000 else format_usd(micro_usd)


register.filter("short_usd", format_usd)  # for an axis


@register.filter
def usd_in_column(micro_usd: int | None) -> str:
    return "" if micro_usd is None else column_usd(micro_usd)


@register.filter
def percent(bps: int | None) -> str:
    """Every digit that basis points have, so that two different scores never look alike."""
    return "" if bps is None else f"{bps // 100}.{bps % 100:02d}%"


@register.filter
def short_percent(bps: int | None) -> str:
    """For what is no score, such as an axis tick or a margin."""
    return percent(bps).replace(".00%", "%")


def explained(error_class: str) -> str:
    return ErrorClass(error_class).explanation if error_class else ""


@register.simple_tag(takes_context=True)
def section_link(context: template.Context, url_name: str) -> str:
    """The attributes of a menu's link, which is marked as current on every page of its section."""
    address, request = reverse(url_name), context.get("request")  # the page for a server fault has none
    is_current = request is not None and f"{request.path}/".startswith(f"{address}/")
    return format_html('href="{}" aria-current="page"' if is_current else 'href="{}"', address)
