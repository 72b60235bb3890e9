"""The portal's page of a runner's own keys. A key goes in, and no page ever gives it back."""

from dataclasses import replace

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from catalogue import provider_keys
from catalogue.models import Engine
from sable.accounts.models import Account
from sable.accounts.pages.signed_in import account_of
from sable.errors import InvalidInput
from sable.forms.edits import Edit, Part, locked_for_a_post
from sable.reading.fields import unstorable


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def key_list(request: HttpRequest) -> HttpResponse:
    account = account_of(request)
    if request.method != "POST":
        return _page(request)
    engine_id = request.POST.get("engine", "")
    engine = get_object_or_404(Engine, pk="" if unstorable(engine_id) else engine_id)
    with locked_for_a_post(request, Account.objects.select_for_update(no_key=True).filter(pk=account.pk).get):
        if _edit(request, provider_keys.slots_of(account)).may_save:
            return _save_or_forget(request, account, engine)
    return _page(request)


def _edit(request: HttpRequest, slots: list[provider_keys.KeySlot]) -> Edit:
    edit = Edit(request, ())
    for slot in slots:
        at = slot.saved and slot.saved.saved_at
        part = Part(
            f"Your key for {slot.engine}", f"one saved at {at:%H:%M} UTC" if at else "forgotten", str(at)
        )
        edit.add(
            replace(part, is_compared=edit.typed is not None and edit.typed.get("engine") == slot.engine.pk)
        )
    return edit


def _save_or_forget(request: HttpRequest, account: Account, engine: Engine) -> HttpResponse:
    if "forget" in request.POST:
        account.provider_keys.filter(engine=engine).delete()
        messages.success(request, f"Your key for {engine} is forgotten.")
        return redirect(request.get_full_path())
    try:
        provider_keys.save_key(
            account, engine, request.POST.get("api_key", ""), shown_url=request.POST.get("base_url")
        )
    except InvalidInput as error:
        return _page(request, engine, error.faults[0].cause)
    messages.success(request, f"Your key for {engine} is saved. It will not be shown again.")
    return redirect(_way_back(request) or request.path)


def _page(request: HttpRequest, refused: Engine | None = None, cause: str = "") -> HttpResponse:
    _edit(request, slots := provider_keys.slots_of(account_of(request)))
    context = {
        "slots": slots,
        "way_back": _way_back(request),
        "refused": refused,
        "cause": cause,
    }
    return render(request, "catalogue/provider_keys.html", context, status=400 if refused else 200)


def _way_back(request: HttpRequest) -> str:
    path = request.GET.get("next", "")
    is_ours = path.startswith("/") and path.isprintable() and url_has_allowed_host_and_scheme(path, None)
    return path if is_ours else ""
