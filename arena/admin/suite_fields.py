"""The suite form's fields, with their labels and help."""

from django import forms

from arena.admin.suite_upload import FilesField
from evals.content import Metric, Mode, PaymentRule
from evals.suitefiles import recipe_names
from sable.limits import MAX_SAMPLES
from sable.reading.form_fields import VerbatimField

MODES = [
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
_METRICS = [
    (Metric.PASS.value, "The share of tasks passed"),
    (Metric.MEAN.value, "The mean of the tasks' points"),
]


class _MetricField(forms.ChoiceField):
    def has_changed(self, initial: object, data: object) -> bool:
        """A post that leaves it out keeps the suite's."""
        return bool(data) and data != initial


def _line(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=False)


def _text(rows: int, help_text: str) -> VerbatimField:
    return VerbatimField(rows=rows, required=False, help_text=help_text)


def _models(help_text: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(help_text=help_text, required=False, widget=forms.CheckboxSelectMultiple)


class SuiteFields(forms.ModelForm):  # type: ignore[type-arg]
    file = FilesField(
        required=False,
        help_text="A suite file (YAML, JSON, JSON Lines, CSV, TSV, xlsx, Parquet or a promptfoo config), or "
        "one or more data files for a recipe. Its tasks and whatever else it "
        "states go into the fields that you leave as they are. Preview shows them there.",
    )
    recipe = forms.ChoiceField(
        choices=lambda: [
            ("", "No built-in recipe"),
            *((name, f"{name}: {title}") for name, title in recipe_names().items()),
        ],
        required=False,
        help_text="Makes tasks from the rows of a benchmark's own files. You see a preview first.",
    )
    recipe_file = forms.FileField(
        label="Or your own recipe",
        required=False,
        widget=forms.FileInput({"accept": ".yaml,.yml,.json"}),
        help_text="A suite file with a template in place of tasks.",
    )
    slug = _line("Slug", "Part of the suite's address, such as sums. It is fixed once published.")
    name = _line("Name")
    sealed_until = _line(
        "Sealed until",
        "Optional, for a new suite only: a time such as 2027-03-01T00:00:00Z, within 366 days. The tasks "
        "stay secret until then, and are then published. They and the settings can never be edited, and a "
        "challenge must be sponsored.",
    )
    roster = _models("The models that a pass runs, at the house's cost.")
    tasks = VerbatimField(rows=18, required=False, help_text="A YAML list, as under tasks in a suite file.")
    max_tokens = _line("Max tokens", "Blank gives each model its own. Answers that a stated limit cuts fail.")
    temperature = _line("Temperature", "From 0 to 2, or “none” to send none. Blank gives each model its own.")
    system = VerbatimField(rows=3, required=False, label="System message")
    trim = forms.BooleanField(
        required=False, help_text="Strips whitespace around an answer before scoring it."
    )
    samples = _line("Samples", f"How often each task is asked, from 1 to {MAX_SAMPLES}. Every answer counts.")
    metric = _MetricField(
        choices=_METRICS,
        required=False,
        label="Ranked by",
        help_text="A task's points come from each assertion's weight, which is 1 unless it is given above.",
    )
    extract = _text(2, "An RE2 pattern. Assertions see group 1 of its last match, and fail if there is none.")
    parameters = _text(2, "Sent with every task, as YAML or JSON.")
    tools = _text(5, "OpenAI's list of tools, as YAML or JSON. A task's own tools take their place.")
    tool_choice = _text(2, "auto, none, required or a tool's name.")
    response_format = _text(2, "json_object, or OpenAI's mapping with a JSON Schema.")
    mode = forms.ChoiceField(choices=MODES, required=False, widget=forms.RadioSelect)
    models = _models("One for Pinned, at least one for Allowlist, none for Open.")
    payer = forms.ChoiceField(choices=_PAYERS, required=False, widget=forms.RadioSelect, label="Who pays")
    max_skill_bytes = _line("Skill size in bytes", "The most that a runner's instructions may hold.")
    sponsor_budget_usd = _line(
        "Sponsor budget in USD", "All that the house may ever spend on it. Needed if sponsored or judged."
    )
    runs_per_day = _line("Runs a day", "For each runner.")
