"""A suite's variants: side by side, and the editor of one."""

from dataclasses import replace

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from evals import suites
from evals.content import Variant
from evals.models import Suite
from evals.pages.forms.rows import is_editing
from evals.pages.forms.variant import VariantForm
from evals.pages.owned import own_suite
from evals.pages.side_by_side import saved_summed_ceiling, sides_of
from receipts.ledger.balances import balance_of
from sable.errors import InvalidInput, SableError
from sable.limits import MAX_VARIANTS


@login_required
@require_safe
def variant_list(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite = own_suite(request, suite_id)
    sides, ceiling = sides_of(suite), saved_summed_ceiling(suite)
    context = {
        "suite": suite,
        "sides": sides,
        "is_running": any(side.later and not side.later.ending for side in sides),
        "summed_ceiling_micro_usd": ceiling,
        "may_run_dry": balance_of(suite.account).balance_micro_usd < (ceiling or 0),
    }
    return render(request, "evals/variants.html", context)


@login_required
def edit_variant(request: HttpRequest, suite_id: str, index: int | None = None) -> HttpResponse:
    sent = request.POST if request.method == "POST" else None
    suite = own_suite(request, suite_id, with_cases=sent is not None)
    draft = suite.draft_without_cases if sent is None else suite.draft
    if index is not None and index >= len(draft.variants):
        raise Http404
    shown = Variant("") if index is None else draft.variants[index]
    form = VariantForm(sent, draft, shown)
    is_saving = sent is not None and not is_editing(sent)
    if is_saving:
        try:
            with suites.reading_an_edit(suite):
                is_saved = _save(request, suite, index, form)
            if is_saved:
                return redirect("eval-variants", suite.id)
        except SableError as error:
            form.refuse(error)
    context = {
        "suite": suite,
        "form": form,
        "variant": shown,
        "index": index,
        "has_own_cases": index is not None and suite.current.each_variant[index].index.has_cases,
        "is_the_first_added": not draft.variants,
        "revision": suite.current.number if sent is None else sent.get("revision", ""),
    }
    return render(request, "evals/variant.html", context, status=400 if is_saving else 200)


def _save(request: HttpRequest, suite: Suite, index: int | None, form: VariantForm) -> bool:
    # Even a new one, since the settings that it showed are compared with the suite's.
    if request.POST.get("revision") != str(suite.current.number):
        raise suites.SuiteChanged
    draft = suite.draft
    variants = list(draft.variants)
    if index is not None and "remove" in request.POST:
        news = f"Removed “{variants.pop(index).name}”. Its runs stay in the history."
    elif variant := form.variant():
        variants = _placed(variants, variant, index, is_first="first" in request.POST)
        news = f"Saved “{variant.name}”."
    else:
        return False
    suites.update_suite(suite, replace(draft, variants=tuple(variants)), from_revision=suite.current.number)
    messages.success(request, news)
    return True


def _placed(variants: list[Variant], variant: Variant, index: int | None, *, is_first: bool) -> list[Variant]:
    if not variants:  # only variants run, so the suite as it stands becomes one too
        return [Variant("base" if variant.name == "original" else "original"), variant]
    others = [other for place, other in enumerate(variants) if place != index]
    if len(others) >= MAX_VARIANTS:
        raise InvalidInput.at("", f"A suite has at most {MAX_VARIANTS} variants. Remove one first.")
    others.insert(0 if is_first else len(others) if index is None else index, variant)
    return others
