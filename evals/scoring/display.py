"""An assertion's value as people are shown it."""

from collections.abc import Sequence

from evals.scoring.kinds import KINDS, value_form

_SIGNS = {"\n": "↵", "\r": "␍", "\t": "⇥"}


def shown_values(kind: str, value: str | int | Sequence[str]) -> list[str]:
    if value_form(kind).is_absent or (value_form(kind).is_optional and not value):
        return []
    items = [str(value)] if isinstance(value, str | int) else value
    return [with_visible_ends(item) if value_form(kind).is_exact else item for item in items]


def expectation(kind: str, value: object) -> str | None:
    """A phrase to follow "Expected". None where the type and the value say it already."""
    expects = KINDS[kind].expects if kind in KINDS else None
    return expects(value) if expects else None


def with_visible_ends(text: str) -> str:
    """Space at either end is compared like any character, and no page or terminal would show it."""
    start = len(text) - len(text.lstrip())
    end = max(start, len(text.rstrip()))
    return _as_signs(text[:start]) + text[start:end] + _as_signs(text[end:])


def _as_signs(space: str) -> str:
    return "".join(_SIGNS.get(character, "␣") for character in space)
