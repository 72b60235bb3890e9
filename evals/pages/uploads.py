"""A suite from files, in two steps: read them and show what was read, then save that."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from evals import suites
from evals.content import SuiteDraft
from evals.models import Suite
from evals.pages.forms.settings import DEFAULT_SETTINGS, SettingsForm, model_choices
from evals.pages.owned import own_suite
from evals.pages.sent_files import ACCEPTED_EXTENSIONS, SentFiles, is_from_preview, sent_files
from evals.quotes import quote
from evals.suitefiles import Kind, recipe_names
from evals.suitefiles.suite import later_settings
from sable.accounts.pages.signed_in import account_of
from sable.errors import Fault, InvalidInput, SableError

CASES_PREVIEWED = 20


@login_required
def upload(request: HttpRequest, suite_id: str | None = None) -> HttpResponse:
    """With a `suite_id`, the files replace that suite's cases."""
    suite = own_suite(request, suite_id) if suite_id else None
    if request.method != "POST":
        return _ask_for_files(request, suite)
    try:
        sent = sent_files(request)
        draft, carried = _with_defaults(sent.draft(Kind.EVAL), sent, suite), sent.hidden_fields()
    except InvalidInput as error:
        return _ask_for_files(request, suite, error)
    form = SettingsForm(request.POST if is_from_preview(request) else None, draft)
    confirmed, is_requote = form.draft(draft.tasks), "requote" in request.POST
    if confirmed and not is_requote:
        try:
            return _save(request, suite, confirmed)
        except SableError as error:
            form.refuse(error)
    context = {
        "suite": suite,
        "form": form,
        "sent": sent,
        "carried": carried,
        "total": len(draft.tasks),
        "cases": list(enumerate(draft.tasks[:CASES_PREVIEWED])),
        "warnings": (*suites.warnings_of(draft), *_settings_dropped(draft, suite)),
        "is_requoted": confirmed and is_requote,
        **_ceiling(confirmed or draft),
    }
    status = 400 if form.errors or form.options.has_errors else 200
    return render(request, "evals/preview.html", context, status=status)


def _ask_for_files(
    request: HttpRequest, suite: Suite | None, error: InvalidInput | None = None
) -> HttpResponse:
    context = {
        "suite": suite,
        "extensions": ",".join(ACCEPTED_EXTENSIONS),
        "recipes": recipe_names(),
        "chosen_recipe": request.POST.get("recipe"),
        "faults": error.faults if error else (),
    }
    return render(request, "evals/upload.html", context, status=400 if error else 200)


def _with_defaults(draft: SuiteDraft, sent: SentFiles, suite: Suite | None) -> SuiteDraft:
    """What the form starts with. A table has no place for a name, a model or settings."""
    if sent.recipe:  # one recipe serves evals and the Arena, so its slug is nothing to warn of
        draft = replace(draft, slug=None)
    if suite is None:
        model = draft.model or next(iter(model_choices()), None)
        return replace(draft, name=draft.name or sent.stem, model=model)
    settings = suite.current.settings if draft.settings == DEFAULT_SETTINGS else draft.settings
    return replace(draft, name=draft.name or suite.name, model=draft.model or suite.model, settings=settings)


def _settings_dropped(draft: SuiteDraft, suite: Suite | None) -> list[Fault]:
    before, after = later_settings(suite.current.settings) if suite else {}, later_settings(draft.settings)
    cause = "the suite has this, and the file's settings, which replace the suite's, do not"
    return [Fault(key, cause) for key in before if key not in after]


def _ceiling(draft: SuiteDraft) -> dict[str, Any]:
    try:
        return {"quote": quote(draft), "quoted_settings": draft.settings}
    except SableError as error:
        return {"refusal": error.message}


def _save(request: HttpRequest, suite: Suite | None, draft: SuiteDraft) -> HttpResponse:
    saved = suites.update_suite(suite, draft) if suite else suites.create_suite(account_of(request), draft)
    messages.success(request, "Saved. Nothing is spent until you run it.")
    return redirect(saved)
