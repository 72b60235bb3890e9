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
from sable.forms.edits import Edit, Part, Stale
from sable.forms.kept import send_back
from sable.money import column_usd, format_usd


class Agreement(forms.Form):
    """The ceiling that the operator was shown. The page's stamp has the rest."""

    agreed_micro_usd = forms.IntegerField(widget=forms.HiddenInput)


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
            context = _preview(request, slugs)
            return self.page(request, "admin/arena/start_pass.html", title="Run a pass now", **context)
        try:
            house_pass = _start(request, slugs, **agreement.cleaned_data)
        except Stale:
            return send_back(request)
        except SableError as error:
            return send_back(request, f"Nothing was started. {error.message}")
        self.log_addition(request, house_pass, "Started.")
        ceiling = format_usd(house_pass.ceiling_micro_usd)
        messages.success(request, f"The pass is queued and costs at most {ceiling}. Reload to follow it.")
        return redirect("admin:arena_run_changelist")

    def started_by(self, house_pass: Pass) -> str:
        return "the schedule" if house_pass.slot else "an operator"

    def ceiling(self, house_pass: Pass) -> str:
        return column_usd(house_pass.ceiling_micro_usd)

    @admin.display(description="Runs")
    def its_runs(self, house_pass: Pass) -> str:
        return format_html(
            '<a href="{}">Runs</a>', admin_url("arena_run_changelist", house_pass=house_pass.pk)
        )


def _latest_pass() -> int:
    return Pass.objects.order_by("pk").values_list("pk", flat=True).last() or 0


def _parts(proposal: passes.Proposal, latest_pass: int) -> list[Part]:
    runs = [
        *(f"{each.target.model} on {each.policy.suite}" for each in proposal.contracts),
        *(f"the rest of {run.model} on {run.suite}" for run in proposal.unfinished),
    ]
    terms = [each.sha256 for each in proposal.contracts] + [run.pk for run in proposal.unfinished]
    words = f"{', '.join(runs)}, for at most {format_usd(proposal.ceiling_micro_usd)}"
    return [Part("What the pass runs", words, terms), Part("The latest pass", "a newer one", latest_pass)]


def _preview(request: HttpRequest, slugs: Sequence[str]) -> dict[str, Any]:
    latest_pass, proposal = _latest_pass(), None
    try:
        proposal = passes.propose(slugs)
        proposal.check()
    except SableError as error:
        return {"proposal": proposal, "refusal": error.message}
    Edit(request, _parts(proposal, latest_pass))
    shown = Agreement(initial={"agreed_micro_usd": proposal.ceiling_micro_usd})
    return {"proposal": proposal, "form": shown["agreed_micro_usd"]}


def _start(request: HttpRequest, slugs: Sequence[str], agreed_micro_usd: int) -> Pass:
    latest_pass, house_pass = _latest_pass(), Pass()
    _, runs = passes.start(
        slugs,
        agreed_micro_usd=agreed_micro_usd,
        house_pass=house_pass,
        is_overtaken=lambda: _latest_pass() != latest_pass,
        confirm=lambda proposal: Edit(request, _parts(proposal, latest_pass)).confirm(),
    )
    passes.queue_runs(runs)
    return house_pass
