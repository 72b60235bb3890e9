from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html

from arena import passes
from arena.models import Pass
from sable.admin.pages import Link, RecordAdmin, admin_url
from sable.errors import SableError
from sable.money import format_usd


class Agreement(forms.Form):
    """What the operator was shown."""

    agreed_micro_usd = forms.IntegerField(widget=forms.HiddenInput)
    seen_pass = forms.IntegerField(widget=forms.HiddenInput)


@admin.register(Pass)
class PassAdmin(RecordAdmin):
    list_display = fields = ("created_at", "started_by", "ceiling", "refusal", "its_runs")

    def get_urls(self) -> list[URLPattern]:
        return [self.operator_path("start/", self.start), *super().get_urls()]

    def list_links(self, request: HttpRequest) -> list[Link]:
        return [("Run a pass now", admin_url("arena_pass_start"))]

    def start(self, request: HttpRequest) -> HttpResponse:
        slugs, agreement = request.GET.getlist("suite"), Agreement(request.POST)
        if request.method != "POST" or not agreement.is_valid():
            return self.page(
                request, "admin/arena/start_pass.html", title="Run a pass now", **_preview(slugs)
            )
        try:
            house_pass = _start_once(slugs, **agreement.cleaned_data)
        except SableError as error:
            messages.error(request, f"Nothing was started. {error.message}")
            return redirect(request.get_full_path())
        if house_pass is None:
            messages.warning(
                request, "A pass has started since that page was shown, so no other was started."
            )
        else:
            self.log_addition(request, house_pass, "Started.")
            ceiling = format_usd(house_pass.ceiling_micro_usd)
            messages.success(request, f"The pass is queued and costs at most {ceiling}. Reload to follow it.")
        return redirect("admin:arena_run_changelist")

    def started_by(self, house_pass: Pass) -> str:
        return "the schedule" if house_pass.slot else "an operator"

    def ceiling(self, house_pass: Pass) -> str:
        return format_usd(house_pass.ceiling_micro_usd)

    @admin.display(description="Runs")
    def its_runs(self, house_pass: Pass) -> str:
        return format_html(
            '<a href="{}">Runs</a>', admin_url("arena_run_changelist", house_pass=house_pass.pk)
        )


def _latest_pass() -> int:
    return Pass.objects.order_by("pk").values_list("pk", flat=True).last() or 0


def _preview(slugs: Sequence[str]) -> dict[str, Any]:
    seen_pass, proposal = _latest_pass(), None
    try:
        proposal = passes.propose(slugs)
        proposal.check()
    except SableError as error:
        return {"proposal": proposal, "refusal": error.message}
    shown = {"agreed_micro_usd": proposal.ceiling_micro_usd, "seen_pass": seen_pass}
    return {"proposal": proposal, "form": Agreement(initial=shown)}


def _start_once(slugs: Sequence[str], agreed_micro_usd: int, seen_pass: int) -> Pass | None:
    """The second request of a double click finds the pass of the first."""

    def is_overtaken() -> bool:
        return _latest_pass() != seen_pass

    if is_overtaken():
        return None
    house_pass = Pass()
    try:
        _, runs = passes.start(
            slugs, agreed_micro_usd=agreed_micro_usd, house_pass=house_pass, is_overtaken=is_overtaken
        )
    except passes.Overtaken:
        return None
    passes.queue_runs(runs)
    return house_pass
