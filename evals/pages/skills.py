"""The portal's pages for writing, editing and deleting skills."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from evals.suites import storage
from evals.suites.skills import save_skill
from receipts.allowances import lock_account
from sable.accounts.pages.signed_in import account_of
from sable.errors import InvalidInput
from sable.forms.edits import Edit, Part, locked_for_a_post, parts_of
from sable.limits import MAX_NAME_CHARS, MAX_SKILL_BYTES
from sable.reading.fields import display_name, plain_line_ends, size_bytes


class SkillText(forms.CharField):
    """The text as typed. Browsers send each line end as CRLF, which would change its size and hash."""

    widget = forms.Textarea(attrs={"rows": 8})

    def __init__(self, **options: Any) -> None:
        super().__init__(strip=False, **options)

    def to_python(self, value: Any) -> str:
        return plain_line_ends(super().to_python(value) or "")

    def validate(self, value: str) -> None:
        super().validate(value)
        if (size := size_bytes(value)) > MAX_SKILL_BYTES:
            raise forms.ValidationError(
                f"The skill has {size:,} bytes, and the limit is {MAX_SKILL_BYTES:,}."
            )


class SkillName(forms.CharField):
    widget = forms.TextInput(attrs={"maxlength": MAX_NAME_CHARS, "autocomplete": "off"})

    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            if value:
                display_name(value)
        except ValueError as error:
            raise forms.ValidationError(f"The name {error}.") from None


class SkillForm(forms.Form):
    name = SkillName(label_suffix="")
    text = SkillText(
        label="Instructions",
        label_suffix="",
        help_text="Up to 8 KiB; a challenge may allow less. Sent as the system message of every task.",
    )


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def skill_editor(request: HttpRequest, skill_id: int | None = None) -> HttpResponse:
    """The saved skills, beside a form for one of them or for a new one."""
    account = account_of(request)
    saved = account.saved_skills.order_by("name")
    with locked_for_a_post(request, lambda: lock_account(account.pk)):
        editing = None if skill_id is None else get_object_or_404(saved, pk=skill_id)
        initial = {"name": editing.name, "text": editing.text} if editing else {}
        edit = Edit(request, parts_of(SkillForm(initial=initial)) if editing else ())
        form = SkillForm(edit.typed, initial=initial)
        if edit.may_save and form.is_valid():
            try:
                skill = save_skill(account, **form.cleaned_data, editing=editing)
            except InvalidInput as error:
                form.add_error("name", error.faults[0].cause)
            else:
                messages.success(request, f"“{skill}” is saved.")
                return redirect("skills")
    context = {"skills": saved, "editing": editing, "form": form, "use": storage.use_of(account)}
    return render(request, "evals/skills.html", context, status=400 if edit.may_save else 200)


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def delete_skill(request: HttpRequest, skill_id: int) -> HttpResponse:
    account = account_of(request)
    with locked_for_a_post(request, lambda: lock_account(account.pk)):
        skill = get_object_or_404(account.saved_skills, pk=skill_id)
        if Edit(request, [Part("Name", skill.name), Part("Instructions", skill.text)]).may_save:
            skill.delete()
            messages.success(request, f"“{skill}” is deleted. Runs that published it keep their copy.")
            return redirect("skills")
    return render(request, "evals/delete_skill.html", {"skill": skill})
