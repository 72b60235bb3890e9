"""What a runner sends. The forms offer what the policy allows, but only the contract enforces it."""

from typing import Any

from django import forms

from arena.challenges.entries import Choice
from arena.challenges.offers import Offer
from evals.models import SavedSkill
from evals.pages.skills import SkillName, SkillText
from receipts.formats import Payer
from sable.accounts.models import Account
from sable.limits import MAX_ID_CHARS

PAYER_LABELS = {
    Payer.CREDITS: "My credits, on the platform's key",
    Payer.RUNNER_KEY: "My own provider key",
    Payer.SPONSOR: "The sponsor, on the platform's key",
}


class ChoiceForm(forms.Form):
    model = forms.CharField(max_length=MAX_ID_CHARS)
    payer = forms.ChoiceField(label="Who pays", choices=PAYER_LABELS, widget=forms.RadioSelect)
    skill = SkillText(required=False)

    @property
    def choice(self) -> Choice:
        sent = self.cleaned_data
        return Choice(sent["model"], Payer(sent["payer"]), sent["skill"])


class StartForm(ChoiceForm):
    """The card's hidden fields."""

    contract_sha256 = forms.CharField()
    policy_version = forms.IntegerField()
    log_size = forms.IntegerField(min_value=0)


class CopyForm(forms.Form):
    model = forms.CharField(required=False, max_length=MAX_ID_CHARS)
    skill = SkillText(required=False)


class EntryForm(ChoiceForm):
    saved = forms.ModelChoiceField(
        SavedSkill.objects.none(), required=False, label="Or use a saved skill", empty_label="None"
    )
    save_as = SkillName(required=False, label="Save it in my skills as", help_text="Optional.")

    def __init__(self, data: Any, offer: Offer, runner: Account, draft: dict[str, str]) -> None:
        super().__init__(data, initial={"payer": offer.payers[0].value} | draft, label_suffix="")
        self.fields["model"].widget = forms.Select(choices=offer.models.items())
        self.fields["payer"].widget.choices = [(payer, PAYER_LABELS[payer]) for payer in offer.payers]
        self.fields["skill"].help_text = (
            f"Optional instructions, up to {offer.max_skill_bytes:,} bytes, that take the place of the "
            "challenge's system message. A skill becomes public when you run it."
        )
        saved = self.fields["saved"]
        assert isinstance(saved, forms.ModelChoiceField)
        saved.queryset = runner.saved_skills.order_by("name")
        if not runner.saved_skills.exists():
            del self.fields["saved"]

    def clean(self) -> None:
        sent = self.cleaned_data
        if saved := sent.get("saved"):
            if sent.get("skill", "").strip() and sent["skill"] != saved.text:
                self.add_error("saved", "Write a skill or choose a saved one, not both.")
            sent["skill"] = saved.text
        if sent.get("save_as") and sent.get("skill") == "":
            self.add_error("save_as", "There is no skill to save. Write one, or leave this empty.")
