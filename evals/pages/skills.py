"""The portal's pages for writing, editing and deleting skills."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from evals.models import SavedSkill
from evals.pages.skill_forms import SkillForm
from evals.suites import storage
from evals.suites.skills import save_skill
from receipts.allowances import lock_account
from sable.accounts.pages.signed_in import account_of
from sable.errors import InvalidInput
from sable.forms.edits import Edit, Part, locked_for_a_post, parts_of


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def skill_editor(request: HttpRequest, skill_id: int | None = None) -> HttpResponse:
    """The saved skills, beside a form for one of them or for a new one."""
    account = account_of(request)
    saved = account.saved_skills.order_by("name")
    with locked_for_a_post(request, lambda: lock_account(account.pk)):
        editing = None if skill_id is None else get_object_or_404(saved, pk=skill_id)
        edit = Edit(request, _parts(editing) if editing else ())
        form = SkillForm(edit.typed, initial=_initial(editing) if editing else {})
        if edit.may_save and form.is_valid():
            try:
                skill = save_skill(account, **form.cleaned_data, editing=editing)
            except InvalidInput as error:
                form.add_error("name", error.faults[0].cause)
            except storage.StorageFull as error:
                messages.error(request, error.message)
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


def _parts(skill: SavedSkill) -> list[Part]:
    return parts_of(SkillForm(initial=_initial(skill)))


def _initial(skill: SavedSkill) -> dict[str, str]:
    return {"name": skill.name, "text": skill.text}
