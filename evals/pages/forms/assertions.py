"""A case's assertions, which a post gives as the two lists `type` and `value`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from django.http import QueryDict

from evals.pages.asked import pretty_json
from evals.pages.forms.hints import Hint, hint_for
from evals.pages.forms.rows import is_editing
from evals.pages.forms.texts import typed_text
from evals.scoring.assertions import Assertion
from evals.scoring.kinds import value_form


@dataclass(slots=True)
class AssertionRow:
    type: str = ""
    value: str = ""
    errors: list[str] = field(default_factory=list)

    @property
    def hint(self) -> Hint:
        return hint_for(self.type)


def assertion_rows(sent: QueryDict | None, stored: Sequence[Assertion]) -> list[AssertionRow]:
    if sent is None:
        return [AssertionRow(item.type, _as_text(item)) for item in stored]
    pairs = zip_longest(sent.getlist("type"), sent.getlist("value"), fillvalue="")
    return [
        AssertionRow(kind, typed_text(value))
        for place, (kind, value) in enumerate(pairs)
        if (value.strip() or (kind and (is_editing(sent) or _stands_alone(kind, value))))
        and sent.get("edit") != f"remove assertion-{place}"
    ]


def _stands_alone(kind: str, blank: str) -> bool:
    """Whether a row with no value says anything. If not, it is one that was added and left empty."""
    try:
        value_form(kind).read(blank)
    except ValueError:
        return False
    return True


def assertion_documents(rows: Sequence[AssertionRow], stored: Sequence[Assertion]) -> list[dict[str, Any]]:
    """A value that was left alone stays exact, whatever a text box did to it."""
    unclaimed: dict[tuple[str, str], list[Assertion]] = {}
    for item in stored:
        unclaimed.setdefault((item.type, typed_text(_as_text(item))), []).append(item)
    documents = []
    for row in rows:
        same = unclaimed.get((row.type, row.value))
        documents.append({"type": row.type, "value": same.pop(0).value if same else _typed_value(row)})
    return documents


def _typed_value(row: AssertionRow) -> str | list[str]:
    # Trimmed, since a stray Enter cannot be seen in a text box, and would be compared.
    lines = [line.strip() for line in row.value.split("\n") if line.strip()]
    return lines if value_form(row.type).is_list else row.value.strip()


def _as_text(assertion: Assertion) -> str:
    if isinstance(assertion.value, tuple):
        return "\n".join(assertion.value)
    is_json = value_form(assertion.type).is_json and assertion.value
    return pretty_json(json.loads(str(assertion.value))) if is_json else str(assertion.value)
