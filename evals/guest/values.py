"""Values on their way to the caller's code and back."""

from typing import Any

from evals.content import Task
from evals.guest.functions import CodeFailed
from sable.reading.json_values import json_value


def vars_of(task: Task) -> dict[str, Any]:
    try:
        return dict(json_value(task.vars or {}))
    except ValueError as error:
        raise CodeFailed("The case's vars cannot be sent as JSON.", str(error)) from None


def whole_text(text: str) -> str:
    """JSON can carry half of a character, which no file or page could hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
