"""Starting a run, or one for each variant."""

from collections.abc import Iterable
from functools import partial

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from evals.api import live
from evals.models import Run, Suite
from evals.pages.conflicts import run_parts
from evals.pages.owned import own_run, own_suite
from evals.runs import lifecycle
from evals.suites.quotes import Quote
from sable.errors import InvalidInput, SableError
from sable.forms.edits import Edit, Stale
from sable.forms.kept import send_back
from sable.forms.once import acted
from sable.pages.refusals import is_for_a_script
from sable.reading.fields import display_name


@login_required
@require_POST
def start(request: HttpRequest, suite_id: str) -> HttpResponseBase:
    """The page's script asks for a stream. A plain form gets a run in the background."""
    suite = own_suite(request, suite_id)
    if is_for_a_script(request):
        with live.about_to_wait(request, suite) as place:
            run = _start(request, suite)
        lines = live.stream(run, place, include_output=True, include_input=True, include_waits=True)
        return acted(lines, run.get_absolute_url())
    try:
        lifecycle.queue(run := _start(request, suite))
    except SableError as error:
        return _refused(request, error, suite.get_absolute_url())
    return redirect(run)


@login_required
@require_POST
def start_each_variant(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite = own_suite(request, suite_id)
    side_by_side = reverse("eval-variants", args=[suite.id])
    try:
        agreed, confirm = _agreed_micro_usd(request, "summed_ceiling"), partial(_confirm, request)
        lifecycle.queue_each_variant(suite, agreed_micro_usd=agreed, label=_label(request), confirm=confirm)
    except SableError as error:
        return _refused(request, error, side_by_side)
    return redirect(side_by_side)


@login_required
@require_POST
def resume(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    earlier = own_run(request, suite_id, run_id)
    try:
        agreed = _agreed_micro_usd(request, "ceiling")
        lifecycle.queue(run := lifecycle.start(earlier.suite, agreed_micro_usd=agreed, resume=earlier.id))
    except SableError as error:
        return _refused(request, error, earlier.get_absolute_url())
    return redirect(run)


def _refused(request: HttpRequest, error: SableError, otherwise: str) -> HttpResponse:
    return send_back(request, "" if isinstance(error, Stale) else error.message, otherwise)


def _confirm(request: HttpRequest, suite: Suite, quotes: Iterable[Quote]) -> None:
    Edit(request, run_parts(suite, quotes)).confirm()


def _start(request: HttpRequest, suite: Suite) -> Run:
    agreed, variant = _agreed_micro_usd(request, "ceiling"), request.POST.get("variant")
    label, confirm = _label(request), partial(_confirm, request)
    return lifecycle.start(suite, agreed_micro_usd=agreed, variant=variant, label=label, confirm=confirm)


def _agreed_micro_usd(request: HttpRequest, field: str) -> int:
    try:
        return int(request.POST.get(field, ""))
    except ValueError:
        raise InvalidInput.at("", "The form did not say which ceiling you saw. Reload the page.") from None


def _label(request: HttpRequest) -> str:
    typed = request.POST.get("label", "").strip()
    try:
        return typed and display_name(typed)
    except ValueError as error:
        raise InvalidInput.at("label", str(error)) from None
