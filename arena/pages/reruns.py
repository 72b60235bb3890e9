"""The portal's "Rerun this"."""

from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from arena.boards.scores import score_of_run
from arena.models import Run
from arena.pages.shown_tasks import listing, shown
from arena.reruns import local, own_key
from arena.reruns.published import Published
from arena.reruns.report import Report
from arena.stored_tasks import StoredTasks
from catalogue.targets import all_targets
from evals.pages.conflicts import target_part
from evals.results.statistics import mean_points_bps
from evals.runs.notes import failure_on_site_key
from evals.runs.reading import case_points, case_verdicts, summary_of
from evals.suites.quotes import quote
from receipts.ledger.balances import balance_of
from sable.accounts.models import Account
from sable.accounts.pages.signed_in import account_of
from sable.errors import SableError
from sable.forms.edits import Edit
from sable.forms.kept import typed

PAST_RERUNS_SHOWN = 20


class StartForm(forms.Form):
    model = forms.CharField()
    ceiling_micro_usd = forms.IntegerField(min_value=0)  # as the page showed it; a dearer run is refused


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def choose(request: HttpRequest, run_id: str) -> HttpResponse:
    account, run = account_of(request), get_object_or_404(Run, pk=run_id)
    published, targets = local.published_from(run), all_targets()
    sent = typed(request) or QueryDict()
    quoted = sent.get("model") or request.GET.get("model") or run.model
    model, is_starting = sent.get("chosen") or quoted, request.method == "POST" and "show" not in sent
    # Two public runs may have the same tasks and settings, so a copy is matched to its run by its name.
    its_reruns = local.reruns_by(account, run, published).filter(suite__name__contains=local.mark_of(run))
    past = [
        (each, mean_points_bps(each.chain.points_ppb, each.total))
        for each in its_reruns.select_related("chain").order_by("-ran_at")[:PAST_RERUNS_SHOWN]
    ]
    context: dict[str, Any] = {"run": run, "targets": targets, "model": model, "past": past}
    context["score"] = score_of_run(run)
    context["own_key_command"] = own_key.suggested_command(
        published, f"{request.scheme}://{request.get_host()}"
    )
    status = 200
    try:
        terms = quote(local.draft_for(published, model))
        answerer, judge = terms.target.model, terms.judge.model if terms.judge else None
        warnings = published.warnings(answerer, judge, local.routes_today(published, answerer, judge))
        context |= {"quote": terms, "balance": balance_of(account), "warnings": warnings}
        targets_quoted = {f"The route of {model}": terms.target, "The judge": terms.judge}
        edit = Edit(request, [target_part(label, each) for label, each in targets_quoted.items() if each])
        if is_starting and model != quoted:
            warnings.insert(0, "You chose another model, so nothing has started. This is its ceiling.")
        elif is_starting and edit.may_save:
            return _start(account, published, StartForm(request.POST))
    except SableError as error:
        context["refusal"], status = error, error.status if is_starting else 200
    return render(request, "arena/reruns/choose.html", context, status=status)


def _start(account: Account, published: Published, form: StartForm) -> HttpResponse:
    if not form.is_valid():
        raise SableError("invalid_input", "The form was incomplete. Check the ceiling and try again.")
    rerun = local.start(
        account, published, form.cleaned_data["model"], form.cleaned_data["ceiling_micro_usd"]
    )
    return redirect("rerun-compare", published.run_id, rerun.id)


@login_required
@require_safe
def compare(request: HttpRequest, run_id: str, rerun_id: str) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    published = local.published_unread(run)
    rerun = get_object_or_404(local.reruns_by(account_of(request), run, published), pk=rerun_id)
    context: dict[str, Any] = {"run": run, "rerun": rerun}
    if rerun.ending:
        StoredTasks(run.policy).check()
        routes = local.routes_of(published, rerun)
        report = Report(published, summary_of(rerun), case_verdicts(rerun), case_points(rerun), routes)
        differences_first = sorted(enumerate(report.comparison.pairs), key=lambda task: not task[1].gain)
        page = Paginator(differences_first, 50).get_page(request.GET.get("page"))
        context |= {
            "report": report,
            "comparison": report.comparison,
            "finding": report.finding,
            "caveats": report.caveats,
            "failure": failure_on_site_key(rerun.chain, rerun.error_class, "task"),
            "page": page,
            **listing([shown(index, published.tasks[index]) | {"pair": pair} for index, pair in page]),
        }
    return render(request, "arena/reruns/compare.html", context)
