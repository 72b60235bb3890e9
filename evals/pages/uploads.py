"""A suite from a file, in two steps: read it and show what was read, then save that."""

import base64
import zlib
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from evals import suites
from evals.content import SuiteDraft
from evals.models import Suite
from evals.pages.forms import DEFAULT_SETTINGS, SettingsForm
from evals.pages.owned import own_suite
from evals.suitefiles import EXTENSIONS, Kind, read_suite
from sable.accounts.pages.signed_in import account_of
from sable.errors import InvalidInput, SableError
from sable.limits import MAX_NAME_CHARS, MAX_SUITE_BYTES

CASES_PREVIEWED = 20


@login_required
def upload(request: HttpRequest, suite_id: str | None = None) -> HttpResponse:
    """With a `suite_id`, the file replaces that suite's cases."""
    suite = own_suite(request, suite_id) if suite_id else None
    context: dict[str, Any] = {"suite": suite, "extensions": ",".join(EXTENSIONS)}
    if request.method != "POST":
        return render(request, "evals/upload.html", context)
    try:
        filename, data = _sent_file(request)
        draft = _with_defaults(read_suite(data, filename, Kind.EVAL), filename, suite)
    except InvalidInput as error:
        return render(request, "evals/upload.html", context | {"faults": error.faults}, status=400)
    form = SettingsForm(request.POST if "packed" in request.POST else None, draft)
    if confirmed := form.draft(draft.tasks):
        try:
            return _save(request, suite, confirmed)
        except SableError as error:
            form.refuse(error)
    context |= {
        "form": form,
        "filename": filename,
        "packed": base64.b64encode(zlib.compress(data)).decode(),
        "total": len(draft.tasks),
        "cases": list(enumerate(draft.tasks[:CASES_PREVIEWED])),
        "warnings": suites.warnings_of(draft),
    }
    return render(request, "evals/preview.html", context, status=400 if form.errors else 200)


def _sent_file(request: HttpRequest) -> tuple[str, bytes]:
    """The preview carries the file back in a field, so the server keeps nothing until it is saved."""
    if file := request.FILES.get("file"):
        return file.name or "", file.read(MAX_SUITE_BYTES + 1)
    try:
        packed = base64.b64decode(request.POST["packed"])
        return request.POST["filename"], zlib.decompressobj().decompress(packed, MAX_SUITE_BYTES + 1)
    except (KeyError, ValueError, zlib.error):
        raise InvalidInput.at("", "Choose a file.") from None


def _with_defaults(draft: SuiteDraft, filename: str, suite: Suite | None) -> SuiteDraft:
    """What the form starts with. A table has no place for a name, a model or settings."""
    if suite is None:
        return replace(draft, name=draft.name or PurePath(filename).stem[:MAX_NAME_CHARS])
    settings = suite.current.settings if draft.settings == DEFAULT_SETTINGS else draft.settings
    return replace(draft, name=draft.name or suite.name, model=draft.model or suite.model, settings=settings)


def _save(request: HttpRequest, suite: Suite | None, draft: SuiteDraft) -> HttpResponse:
    saved = suites.update_suite(suite, draft) if suite else suites.create_suite(account_of(request), draft)
    messages.success(request, "Saved. Nothing is spent until you run it.")
    return redirect(saved)
