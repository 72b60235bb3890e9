"""The suite form. It builds the document that a suite file would hold, so one validator serves both."""

import re
from collections.abc import Iterable
from typing import Any

from django import forms

from arena.admin.task_text import tasks_as_yaml
from arena.challenges import authors
from arena.models import Suite
from arena.policies import check_draft, draft_of
from catalogue.models import Model
from evals.content import Mode, PaymentRule, RunSettings, Settings, SuiteDraft, task_document
from evals.scoring.scorers import SCORERS
from evals.suitefiles import EXTENSIONS, Kind, read_suite, suite_from_document
from sable.accounts.models import Account
from sable.errors import Fault, InvalidInput, SableError
from sable.limits import KIB
from sable.money import plain_usd
from sable.reading.documents import parse_yaml
from sable.reading.form_fields import VerbatimField, contents, verbatim

SETTINGS = ("max_tokens", "temperature", "system", "trim", "scorer")
RUN_SETTINGS = ("mode", "models", "payer", "max_skill_bytes", "sponsor_budget_usd", "runs_per_day")
MAX_EDITED_CHARS = 256 * KIB
SLUG_TAKEN = "A suite with this slug exists already. To change a suite, open it from the list."

_USUAL = SuiteDraft((), Settings(Kind.ARENA.default_max_tokens), challenge=RunSettings(Mode.OPEN))
_EXAMPLE = '- prompt: What is 17 + 25?\n  assertions:\n  - {type: contains, value: "42"}'
_MODES = [
    ("", "Not a challenge: only the house runs it"),
    (Mode.OPEN, "Open: runners pick any model"),
    (Mode.ALLOWLIST, "Allowlist: runners pick from the models below"),
    (Mode.PINNED, "Pinned: everyone runs one model, so the board is comparable"),
]
_PAYERS = [
    (PaymentRule.EITHER, "The runner's key or their credits"),
    (PaymentRule.RUNNER_KEY, "The runner's key only"),
    (PaymentRule.SPONSORED, "Sponsored: the house pays"),
]


def _line(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=False)


def _models(help_text: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(help_text=help_text, required=False, widget=forms.CheckboxSelectMultiple)


class SuiteForm(forms.ModelForm):  # type: ignore[type-arg]
    """The operator's form. Once it is valid, `draft` is ready to publish."""

    file = forms.FileField(
        required=False,
        widget=forms.FileInput({"accept": ",".join(EXTENSIONS)}),
        help_text="YAML, JSON, JSON Lines, CSV, TSV, xlsx or a promptfoo config. It replaces the tasks. "
        "A file that holds more than tasks also fills in the fields that you leave as they are.",
    )
    slug = _line("Slug", "Part of the suite's address, such as sums. It is fixed once published.")
    name = _line("Name")
    roster = _models("The models that a pass runs, at the house's cost.")
    tasks = VerbatimField(rows=18, required=False, help_text="A YAML list, as under tasks in a suite file.")
    max_tokens = _line("Max tokens")
    temperature = _line("Temperature", "From 0 to 2.")
    system = VerbatimField(rows=3, required=False, label="System message")
    trim = forms.BooleanField(
        required=False, help_text="Strips whitespace around an answer before scoring it."
    )
    scorer = forms.ChoiceField(
        choices=lambda: [
            ("", "As now, or the newest if anything else changes"),
            *((name, name) for name in SCORERS),
        ],
        required=False,
        help_text="Naming another scorer publishes a new version, on which every model must run again.",
    )
    mode = forms.ChoiceField(choices=_MODES, required=False, widget=forms.RadioSelect)
    models = _models("One for Pinned, at least one for Allowlist, none for Open.")
    payer = forms.ChoiceField(choices=_PAYERS, required=False, widget=forms.RadioSelect, label="Who pays")
    max_skill_bytes = _line("Skill size in bytes", "The most that a runner's instructions may hold.")
    sponsor_budget_usd = _line(
        "Sponsor budget in USD", "All that the house may ever spend on it. Needed if sponsored or judged."
    )
    runs_per_day = _line("Runs a day", "For each runner.")
    seen_version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    draft: SuiteDraft
    warnings: tuple[Fault, ...]

    class Meta:
        model = Suite
        fields = ("author",)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.stored: SuiteDraft | None = None
        self.initial.update(_values_of(_USUAL), mode="")
        self.fields["tasks"].widget.attrs["placeholder"] = _EXAMPLE
        if self.instance.pk:
            self._show_stored()
        # A model that has left the catalogue stays on offer, so that saving reports it and does not drop it.
        names = dict.fromkeys([*self.initial["models"], *Model.objects.values_list("pk", flat=True)])
        for field in ("models", "roster"):
            self.fields[field].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        eligible = Account.objects.filter(groups__name=authors.GROUP).values("pk")
        self.fields["author"].queryset = (  # type: ignore[attr-defined]
            Account.objects.filter(pk__in=eligible) | Account.objects.filter(pk=self.instance.author_id)
        )
        self.fields["author"].help_text = "A member of the authors group, who may then edit this challenge."

    def _show_stored(self) -> None:
        del self.fields["slug"]
        self.initial["seen_version"] = self.instance.current.version
        try:
            self.stored = draft_of(self.instance)
        except SableError as error:
            self._close_tasks(f"{error.message} Upload its file above.")
            return
        self.initial.update(_values_of(self.stored))
        if len(self.instance.current.tasks.canonical_tasks) > MAX_EDITED_CHARS:
            count = len(self.stored.tasks)
            self._close_tasks(f"Too much to edit here ({count:,} tasks). Upload a file to replace them.")
        else:
            self.initial["tasks"] = tasks_as_yaml(self.stored.tasks)

    def _close_tasks(self, reason: str) -> None:
        field = self.fields["tasks"]
        field.disabled, field.help_text = True, reason
        field.widget.attrs |= {"rows": 1, "placeholder": ""}

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        if self.cleaned_data["seen_version"] not in (None, self.initial.get("seen_version")):
            raise forms.ValidationError("This suite has a newer policy than the form. Open the page again.")
        try:
            upload = self._read_upload()
            self.draft = suite_from_document(self._document(upload), Kind.ARENA)
            self.warnings = (upload or self.draft).warnings
            self.check_rights(self.draft)
            check_draft(self.draft)
        except InvalidInput as error:
            self._place(error.faults)
        return self.cleaned_data

    def check_rights(self, draft: SuiteDraft) -> None:
        if not self.instance.pk and Suite.objects.filter(slug=draft.slug).exists():
            raise InvalidInput.at("slug", SLUG_TAKEN)

    def _read_upload(self) -> SuiteDraft | None:
        if not self.cleaned_data["file"]:
            return None
        try:
            upload = read_suite(*contents(self.cleaned_data["file"]), Kind.ARENA)
        except InvalidInput as error:
            raise InvalidInput(Fault("file", str(fault)) for fault in error.faults) from None
        if self.instance.pk and upload.slug not in (None, self.instance.slug):
            raise InvalidInput.at("file", f"This file is for the suite {upload.slug}, not this one.")
        return upload

    def _document(self, upload: SuiteDraft | None) -> dict[str, Any]:
        values: dict[str, Any] = self.cleaned_data | {"system": verbatim(self, "system")}
        # Their order is part of the policy, and tick boxes have none.
        kept = [name for name in self.initial["models"] if name in values["models"]]
        values["models"] = list(dict.fromkeys(kept + values["models"]))
        if upload and _holds_more_than_tasks(upload):
            typed = {name for name in self.changed_data if values[name]}
            values |= {name: value for name, value in _values_of(upload).items() if name not in typed}
        if self.instance.pk:
            values["slug"] = self.instance.slug
        document = _given(values, ("slug", "name", "roster", *SETTINGS)) | {"tasks": self._tasks(upload)}
        return document | ({"challenge": _given(values, RUN_SETTINGS)} if values["mode"] else {})

    def _tasks(self, upload: SuiteDraft | None) -> Any:
        if source := upload or (None if "tasks" in self.changed_data else self.stored):
            return [task_document(task) for task in source.tasks]
        try:
            return parse_yaml(self.cleaned_data["tasks"])
        except InvalidInput as error:
            raise InvalidInput(Fault("tasks", str(fault)) for fault in error.faults) from None

    def _place(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            place = fault.place.removeprefix("challenge.")
            name = re.split(r"[.\[]", place)[0]
            field = "file" if name == "tasks" and self.cleaned_data.get("file") else name
            if field not in self.fields:
                self.add_error(None, str(fault))
            else:
                self.add_error(field, str(fault) if place.startswith("tasks[") else fault.cause)


class ChallengeForm(SuiteForm):
    """An author's form. A roster spends the house's money in every pass, so it is the operator's to set."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        del self.fields["roster"], self.fields["author"]
        self.fields["mode"].choices = _MODES[1:]  # type: ignore[attr-defined]

    def check_rights(self, draft: SuiteDraft) -> None:
        super().check_rights(draft)
        if draft.roster is not None:
            raise InvalidInput.at("file", "Only an operator can set a roster. Remove it from the file.")
        if draft.challenge is None:
            raise InvalidInput.at("mode", "A challenge needs a mode.")


def _values_of(draft: SuiteDraft) -> dict[str, Any]:
    """The draft by field name, without what it does not give."""
    named = {"slug": draft.slug, "name": draft.name, "roster": draft.roster}
    values: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    values |= {name: getattr(draft.settings, name) for name in SETTINGS}
    if rules := draft.challenge:
        budget = rules.sponsor_budget_micro_usd
        values |= {name: getattr(rules, name) for name in RUN_SETTINGS if name != "sponsor_budget_usd"}
        values["sponsor_budget_usd"] = "" if budget is None else plain_usd(budget)
    # Numbers as text, or the form would take 256 and "256" for a change.
    return {name: str(value) if type(value) is int else value for name, value in values.items()}


def _holds_more_than_tasks(upload: SuiteDraft) -> bool:
    return any(
        (upload.slug, upload.name, upload.roster, upload.challenge, upload.settings != _USUAL.settings)
    )


def _given(values: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: values[name] for name in names if values.get(name) not in (None, "")}
