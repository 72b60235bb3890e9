"""The portal's pages for writing, editing and deleting skills."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from evals import storage
from evals.models import SavedSkill
from evals.pages.skill_forms import SkillForm
from evals.skills import save_skill
from sable.accounts.pages.signed_in import account_of
from sable.errors import InvalidInput


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def skill_editor(request: HttpRequest, skill_id: int | None = None) -> HttpResponse:
    """The saved skills, beside a form for one of them or for a new one."""
    account = account_of(request)
    saved = account.saved_skills.order_by("name")
    editing = None if skill_id is None else get_object_or_404(saved, pk=skill_id)
    initial = {"name": editing.name, "text": editing.text} if editing else {}
    form = SkillForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        try:
            skill = save_skill(account, **form.cleaned_data, editing=editing)
        except InvalidInput as error:
            form.add_error("name", error.faults[0].cause)
        else:
            messages.success(request, f"“{skill}” is saved.")
            return redirect("skills")
    context = {"skills": saved, "editing": editing, "form": form, "use": storage.use_of(account)}
    return render(request, "evals/skills.html", context, status=400 if form.errors else 200)


@login_required
@require_POST
def delete_skill(request: HttpRequest, skill_id: int) -> HttpResponse:
    skill = get_object_or_404(SavedSkill, account=account_of(request), pk=skill_id)
    skill.delete()
    messages.success(request, f"“{skill}” is deleted. Runs that published it keep their copy.")
    return redirect("skills")
