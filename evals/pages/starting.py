"""Starting a run, or one for each variant."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from evals import runs
from evals.api import live
from evals.models import Run, Suite
from evals.pages.owned import own_suite
from sable.errors import InvalidInput, SableError
from sable.reading.fields import display_name


@login_required
@require_POST
def start(request: HttpRequest, suite_id: str) -> HttpResponseBase:
    """The page's script asks for a stream. A plain form gets a run in the background."""
    suite = own_suite(request, suite_id)
    if live.NDJSON in request.headers.get("accept", ""):
        with live.about_to_wait(request, suite) as place:
            run = _start(request, suite)
        return live.stream(run, include_output=True, include_input=True, include_waits=True, place=place)
    try:
        runs.queue(run := _start(request, suite))
    except SableError as error:
        messages.error(request, error.message)
        return redirect(suite)
    return redirect(run)


@login_required
@require_POST
def start_each_variant(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite = own_suite(request, suite_id)
    try:
        agreed = _agreed_micro_usd(request, "summed_ceiling")
        runs.queue_each_variant(suite, agreed_micro_usd=agreed, label=_label(request))
    except SableError as error:
        messages.error(request, error.message)
    return redirect("eval-variants", suite.id)


def _start(request: HttpRequest, suite: Suite) -> Run:
    agreed, variant = _agreed_micro_usd(request, "ceiling"), request.POST.get("variant")
    return runs.start(suite, agreed_micro_usd=agreed, variant=variant, label=_label(request))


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
