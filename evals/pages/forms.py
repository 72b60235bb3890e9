"""The forms of a suite. They only gather text: the one suite validator checks it."""

import re
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

from django import forms
from django.http import QueryDict

from catalogue.models import Alias, Model
from evals.content import Settings, SuiteDraft, Task
from evals.scoring.assertions import Assertion
from evals.scoring.kinds import KINDS, value_form
from evals.scoring.scorers import SCORERS
from evals.suitefiles import Kind, suite_from_document
from sable.errors import Fault, InvalidInput, SableError
from sable.limits import MAX_ASSERTIONS
from sable.reading.fields import plain_line_ends

DEFAULT_SETTINGS = Settings(Kind.EVAL.default_max_tokens)
_ANY_CASE = {"input": "?", "assertions": [{"type": "min_length", "value": 1}]}


def typed_text(sent: str, shown: str = "") -> str:
    """Text that was left alone keeps the line ends that it had, which no form can carry."""
    text = plain_line_ends(sent)
    return shown if text == plain_line_ends(shown) else text


def model_choices() -> dict[str, str]:
    aliases = {name: f"{name} (now {model})" for name, model in Alias.objects.values_list("name", "model")}
    return aliases | {
        model: model for model in Model.objects.exclude(routes=None).values_list("pk", flat=True)
    }


class SettingsForm(forms.Form):
    name = forms.CharField()
    model = forms.CharField(widget=forms.Select)
    max_tokens = forms.CharField(
        label="Token limit",
        help_text="For each answer.",
        widget=forms.TextInput({"inputmode": "numeric"}),
    )
    temperature = forms.CharField(
        help_text="From 0 (steadiest) to 2.", widget=forms.TextInput({"inputmode": "decimal"})
    )
    system = forms.CharField(
        label="System message", required=False, strip=False, widget=forms.Textarea({"rows": 3})
    )
    trim = forms.BooleanField(label="Strip whitespace from both ends of an answer", required=False)
    scorer = forms.ChoiceField(
        choices=lambda: [("", "The newest"), *((name, name) for name in SCORERS)],
        required=False,
        help_text="The rules by which assertions read an answer.",
    )

    def __init__(self, data: QueryDict | None, shown: SuiteDraft) -> None:
        initial = {
            key: getattr(shown.settings, key)
            for key in ("max_tokens", "temperature", "system", "trim", "scorer")
        }
        super().__init__(data, initial=initial | {"name": shown.name, "model": shown.model}, label_suffix="")
        choices, chosen = model_choices(), self["model"].value()
        if chosen and chosen not in choices:
            choices = {chosen: f"{chosen} (not in the catalogue)"} | choices
        self.fields["model"].widget.choices = list(choices.items())

    def draft(self, tasks: tuple[Task, ...]) -> SuiteDraft | None:
        if not self.is_valid():
            return None
        system = typed_text(self.cleaned_data["system"], self.initial["system"] or "")
        try:
            draft = suite_from_document(
                self.cleaned_data | {"system": system, "cases": [_ANY_CASE]}, Kind.EVAL
            )
        except InvalidInput as error:
            self.refuse(error)
            return None
        return replace(draft, tasks=tasks)

    def refuse(self, error: SableError) -> None:
        faults = (
            error.faults if isinstance(error, InvalidInput) else [Fault(error.param or "", error.message)]
        )
        for fault in faults:
            beside = fault.place in self.fields
            self.add_error(fault.place if beside else None, fault.cause if beside else str(fault))


@dataclass(slots=True)
class AssertionRow:
    type: str = ""
    value: str = ""
    errors: list[str] = field(default_factory=list)


class CaseForm:
    """One case, with as many rows of assertions as the page sends."""

    types = KINDS.keys()

    def __init__(self, data: QueryDict | None, shown: Task | None = None) -> None:
        self._shown = shown.assertions if shown else ()
        self._labels = {"id": shown.id, "tags": shown.tags} if shown else {}
        self.input = shown.prompt if shown else ""
        self.rows = [AssertionRow(item.type, _as_text(item)) for item in self._shown]
        self.errors: list[str] = []
        self.warnings: list[str] = []
        if data is not None:
            self.input = typed_text(data.get("input", ""), self.input)
            sent = zip_longest(data.getlist("type"), data.getlist("value"), fillvalue="")
            self.rows = [AssertionRow(kind, typed_text(value)) for kind, value in sent if kind or value]

    @property
    def rows_to_show(self) -> list[AssertionRow]:
        spare = [AssertionRow("" if self.rows else "contains")]
        return self.rows + spare if len(self.rows) < MAX_ASSERTIONS else self.rows

    @property
    def list_types(self) -> list[str]:
        return [name for name, kind in KINDS.items() if kind.value.is_list]

    @property
    def valueless_types(self) -> list[str]:
        return [name for name, kind in KINDS.items() if kind.value.is_absent]

    def task(self) -> Task | None:
        case = {"input": self.input, "assertions": [self._document(row) for row in self.rows], **self._labels}
        try:
            draft = suite_from_document({"cases": [case]}, Kind.EVAL)
        except InvalidInput as error:
            for fault in error.faults:
                row = re.search(r"assertions\[([0-9]+)]", fault.place)
                (self.rows[int(row[1])].errors if row else self.errors).append(_sentence(fault))
            return None
        self.warnings = [_sentence(warning) for warning in draft.warnings]
        return draft.tasks[0]

    def _document(self, row: AssertionRow) -> dict[str, Any]:
        for item in self._shown:  # a value that was left alone stays exact, whatever a text box did to it
            if item.type == row.type and typed_text(_as_text(item)) == row.value:
                return {"type": item.type, "value": item.value}
        # Trimmed, since a stray Enter cannot be seen in a text box, and would be compared.
        lines = [line.strip() for line in row.value.split("\n") if line.strip()]
        value = lines if value_form(row.type).is_list else row.value.strip()
        return {"type": row.type, "value": value}


def _as_text(assertion: Assertion) -> str:
    return "\n".join(assertion.value) if isinstance(assertion.value, tuple) else str(assertion.value)


def _sentence(fault: Fault) -> str:
    """The validator's causes follow a place, which a form shows by where it puts them."""
    if fault.cause.startswith(("is ", "has ", "holds ")):
        return f"The {'case' if fault.place.endswith(']') else fault.place.rpartition('.')[2]} {fault.cause}."
    return f"{fault.cause[0].upper()}{fault.cause[1:]}."
