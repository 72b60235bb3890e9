"""A suite's monitor and its alerts."""

from datetime import datetime

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from evals.models import Monitor, Suite
from evals.pages.owned import own_suite
from evals.runs import monitors
from evals.runs.lifecycle import revision_to_run
from evals.suites import budgets
from evals.suites.indexes import ceiling_of
from evals.suites.saving import lock_suite
from sable.environment import cron
from sable.errors import InvalidInput, SableError
from sable.forms.edits import Edit, Part, locked_for_a_post, parts_of
from sable.money import format_usd
from sable.reading.form_fields import CheckedField, UsdField


class MonitorForm(forms.Form):
    schedule = CheckedField(
        cron,
        max_length=200,
        initial="0 6 * * *",
        help_text="Cron, in UTC. “0 6 * * *” is daily at 06:00, and “0 * * * *” is hourly.",
    )
    budget = UsdField(
        label="Monthly budget in USD",
        help_text="A run starts only if its ceiling fits in what is left of the month's budget.",
    )
    email = forms.EmailField(
        required=False, max_length=254, help_text="Gets one message for each alert of a drop or a failed run."
    )


@login_required
def monitor(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite, now = own_suite(request, suite_id), timezone.now()
    with locked_for_a_post(request, lambda: lock_suite(suite.pk)):
        saved = Monitor.objects.filter(suite=suite).first()
        edit = Edit(request, _parts(saved))
        form = MonitorForm(edit.typed, initial=_initial(saved), label_suffix="")
        if edit.may_save and form.is_valid() and (just_saved := _save(suite, form, now)):
            if obstacle := monitors.obstacle_of(suite, just_saved, now):
                messages.warning(request, f"Saved, but the monitor cannot run. {obstacle}")
            else:
                messages.success(request, "Saved the monitor.")
            return redirect("eval-monitor", suite.id)
    alerts = suite.alerts.select_related("run__baseline").order_by("-pk")
    asked = revision_to_run(suite)
    context = {
        "suite": suite,
        "form": form,
        "monitor": saved,
        "obstacle": saved and monitors.obstacle_of(suite, saved, now),
        "used_micro_usd": budgets.used_micro_usd(suite, now),
        "ceiling_micro_usd": ceiling_of(suite, asked),
        "variant": asked.variant,
        "sends_email": settings.SABLE_SENDS_EMAIL,
        "page": Paginator(alerts, 20).get_page(request.GET.get("page")),
    }
    return render(request, "evals/monitor.html", context, status=400 if edit.may_save else 200)


@login_required
@require_POST
def stop(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite = own_suite(request, suite_id)
    monitors.remove_monitor(suite)
    messages.success(request, "Stopped the monitor.")
    return redirect("eval-monitor", suite.id)


@login_required
@require_POST
def dismiss_alerts(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite = own_suite(request, suite_id)
    newest = request.POST.get("newest", "")[:18]  # a later alert has not been read
    (suite.alerts.filter(pk__lte=int(newest)) if newest.isdecimal() else suite.alerts).update(dismissed=True)
    return redirect(suite)


def _save(suite: Suite, form: MonitorForm, now: datetime) -> Monitor | None:
    schedule, budget, email = (form.cleaned_data[key] for key in ("schedule", "budget", "email"))
    try:
        return monitors.save_monitor(
            suite, now, schedule=schedule, monthly_budget_micro_usd=budget, email=email
        )
    except InvalidInput as error:
        for fault in error.faults:
            form.add_error(fault.place, f"{capfirst(fault.cause)}.")
    except SableError as error:
        form.add_error(None, error.message)
    return None


def _parts(saved: Monitor | None) -> list[Part]:
    if saved is None:
        return [Part("The monitor", "stopped. Saving would start it again.", False)]
    state = f"on, at {saved.schedule} with {format_usd(saved.monthly_budget_micro_usd)} a month"
    return [Part("The monitor", state, True), *parts_of(MonitorForm(initial=_initial(saved)))]


def _initial(saved: Monitor | None) -> dict[str, str | int]:
    if saved is None:
        return {}
    return {"schedule": saved.schedule, "budget": saved.monthly_budget_micro_usd, "email": saved.email}
