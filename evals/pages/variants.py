"""A suite's variants: side by side, and the editor of one."""

from dataclasses import replace

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from evals.content import Variant
from evals.models import Suite
from evals.pages.conflicts import edit_of_item, run_parts
from evals.pages.differences import saved_summed_ceiling, sides_of
from evals.pages.forms.rows import is_editing
from evals.pages.forms.variant import VariantForm
from evals.pages.owned import own_suite
from evals.suites import saving
from evals.suites.indexes import quote_revision
from evals.suites.keys import Moves
from evals.suites.revisions import variant_keys
from receipts.ledger.balances import balance_of
from sable.errors import InvalidInput, SableError
from sable.forms.edits import Edit
from sable.limits import MAX_VARIANTS


@login_required
@require_safe
def variant_list(request: HttpRequest, suite_id: str) -> HttpResponse:
    suite = own_suite(request, suite_id)
    sides, ceiling = sides_of(suite), saved_summed_ceiling(suite)
    if ceiling is not None:
        Edit(request, run_parts(suite, [quote_revision(suite, each) for each in suite.current.each_variant]))
    context = {
        "suite": suite,
        "sides": sides,
        "is_running": any(side.later and not side.later.ending for side in sides),
        "summed_ceiling_micro_usd": ceiling,
        "may_run_dry": balance_of(suite.account).balance_micro_usd < (ceiling or 0),
    }
    return render(request, "evals/variants.html", context)


@login_required
def edit_variant(request: HttpRequest, suite_id: str, key: int | None = None) -> HttpResponse:
    suite = own_suite(request, suite_id, with_cases=request.method == "POST")
    draft = suite.draft if request.method == "POST" else suite.draft_without_cases
    index, edit = edit_of_item(request, "variant", variant_keys(suite.current), key)
    shown = Variant("") if index is None else draft.variants[index]
    if index is not None or not edit.changes:  # the form of a removed variant keeps all that it held
        for part in VariantForm(None, draft, shown).parts():
            edit.add(part)
    form = VariantForm(edit.typed, draft, shown)
    is_saving = edit.may_save and not is_editing(edit.typed)
    if is_saving:
        try:
            with saving.reading_an_edit(suite):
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
        "is_removed": index is None and key is not None,
        "has_own_cases": index is not None and suite.current.each_variant[index].index.has_cases,
        "is_the_first_added": not draft.variants,
    }
    return render(request, "evals/variant.html", context, status=400 if is_saving else 200)


def _save(request: HttpRequest, suite: Suite, index: int | None, form: VariantForm) -> bool:
    draft = suite.draft
    variants, edited = list(draft.variants), None
    if index is not None and "remove" in request.POST:
        news = f"Removed “{variants.pop(index).name}”. Its runs stay in the history."
    elif edited := form.variant():
        variants = _placed(variants, edited, index, is_first="first" in request.POST)
        news = f"Saved “{edited.name}”."
    else:
        return False
    places = {variant.name: place for place, variant in enumerate(draft.variants)}
    before = [index if variant is edited else places.get(variant.name) for variant in variants]
    moves = Moves(suite.current.tasks_sha256, range(suite.current.total), before)
    saving.update_suite(suite, replace(draft, variants=tuple(variants)), only_as_read=True, moves=moves)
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
