"""A runner's three steps: choose, read the card, start. Or copy the challenge, to practise in private."""

from dataclasses import asdict
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from arena.challenges import entries
from arena.challenges.cards import card_for
from arena.challenges.entries import Choice, HouseCannotPay, RunInProgress
from arena.challenges.offers import offer_of
from arena.challenges.practice import copy_to_evals
from arena.models import Suite
from arena.pages.challenges.forms import CopyForm, EntryForm, StartForm
from catalogue.provider_keys import engines_with_key
from evals.suites.skills import save_skill
from evals.suites.storage import StorageFull
from receipts.formats import Payer
from sable.accounts.pages.signed_in import account_of
from sable.errors import Fault, InvalidInput, RateLimited, SableError
from sable.forms.kept import PARAMETER, kept_of, typed
from sable.forms.once import did_nothing
from sable.limits import MAX_SKILL_BYTES
from sable.web.large_reads import take_turn_to_read

_MOST_CHARS = 4 * MAX_SKILL_BYTES  # of a draft, which may be over the limit while it is being written
_OPERATORS_TO_MEND = ("arena_off", "platform_key_missing", "judge_changed", "tasks_changed")


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def choose(request: HttpRequest, slug: str) -> HttpResponse:
    suite, runner = _suite(slug), account_of(request)
    offer = offer_of(suite.current)
    # What was kept on its way from the card comes back here too.
    sent = kept.fields if (kept := kept_of(request)) and "payer" in kept.fields else typed(request)
    form = EntryForm(sent, offer, runner, {} if sent else request.session.get(_draft_key(suite), {}))
    if "keys" in request.POST:
        request.session[_draft_key(suite)] = {
            name: form.data.get(name, "")[:_MOST_CHARS] for name in form.fields
        }
        return did_nothing(redirect(reverse("provider-keys", query={"next": request.path})))
    is_for_the_card = request.method == "POST" or "contract_sha256" in form.data
    if is_for_the_card and form.is_valid() and "change" not in form.data and _save_if_asked(request, form):
        take_turn_to_read(request, size_bytes=suite.current.tasks_bytes)
        return _card(request, suite, form.choice)
    context = {
        "suite": suite,
        "form": form,
        "offer": offer,
        "takes_keys": Payer.RUNNER_KEY in offer.payers,
        "keyed_engines": sorted(engines_with_key(runner)),
        "runs_left": entries.runs_left_today(suite, runner),
    }
    return render(
        request, "arena/challenges/choose.html", context, status=400 if form.errors and not kept else 200
    )


@login_required
def start(request: HttpRequest, slug: str) -> HttpResponse:
    if request.method != "POST":  # a card that was refused has this address
        query = {PARAMETER: kept.id} if (kept := kept_of(request)) else {}
        return redirect(reverse("challenge-choose", args=[_suite(slug).slug], query=query))
    form = StartForm(request.POST)
    seen, suite = _valid(form), _suite(slug)
    take_turn_to_read(request, size_bytes=suite.current.tasks_bytes)
    try:
        run = entries.start(
            suite.slug, account_of(request), form.choice, seen["contract_sha256"], seen["log_size"]
        )
    except SableError as refusal:
        suite = _suite(slug)  # read again, since a new policy may be the reason for the refusal
        new_rules = suite.current.version != seen["policy_version"]
        choice = offer_of(suite.current).nearest(form.choice) if new_rules else form.choice
        changed = new_rules or refusal.code == "contract_changed"
        return _card(request, suite, choice, changed=changed, status=409 if changed else refusal.status)
    request.session.pop(_draft_key(run.suite), None)
    return redirect("arena-run", run.id)


@login_required
def copy(request: HttpRequest, slug: str) -> HttpResponse:
    suite = _suite(slug)
    if request.method != "POST":
        return redirect("challenge", suite.slug)
    chosen = _valid(CopyForm(request.POST))
    try:
        suite_id = copy_to_evals(suite, account_of(request), **chosen)
    except StorageFull as refusal:
        messages.error(request, refusal.message)
        if not chosen["skill"]:
            return did_nothing(redirect("challenge", suite.slug))
        request.session[_draft_key(suite)] = chosen | {"payer": request.POST.get("payer", "")[:20]}
        return did_nothing(redirect("challenge-choose", suite.slug))
    messages.success(request, "This is your private copy. Its runs use your credits and reach no board.")
    return redirect("eval-suite", suite_id)


def _card(
    request: HttpRequest, suite: Suite, choice: Choice, *, changed: bool = False, status: int = 200
) -> HttpResponse:
    try:
        card = card_for(suite, account_of(request), choice)
        obstacles = card.obstacles
    except SableError as refusal:
        card, obstacles = None, [refusal]
        status = refusal.status if status == 200 else status
    if obstacles or _draft_key(suite) in request.session:
        # The runner may leave to add a key or check their credit, and must not lose what they wrote.
        request.session[_draft_key(suite)] = asdict(choice)
    context = {
        "suite": suite,
        "choice": choice,
        "card": card,
        "obstacles": [_explained(obstacle) for obstacle in obstacles],
        "changed": changed,
        "refused": status != 200,
    }
    response = render(request, "arena/challenges/card.html", context, status=status)
    if status == 429 and (waits := [o.retry_after_s for o in obstacles if isinstance(o, RateLimited)]):
        response["Retry-After"] = max(waits)
    return response


def _explained(obstacle: SableError) -> dict[str, str]:
    is_operators = isinstance(obstacle, HouseCannotPay) or obstacle.code in _OPERATORS_TO_MEND
    return {
        "message": obstacle.message,
        "code": "operator" if is_operators else obstacle.code,
        "run_id": obstacle.run_id if isinstance(obstacle, RunInProgress) else "",
    }


def _save_if_asked(request: HttpRequest, form: EntryForm) -> bool:
    if request.method == "POST" and (name := form.cleaned_data["save_as"]):
        try:
            save_skill(account_of(request), name, form.choice.skill)
        except InvalidInput as error:
            messages.error(request, "The skill was not saved. The cause is beside its name, below.")
            form.add_error("save_as", error.faults[0].cause)
            return False
        messages.success(request, f"“{name}” is saved in your skills.")
    return True


def _valid(form: forms.Form) -> dict[str, Any]:
    """Refuses the request outright, because a form of hidden fields has nowhere to show a fault."""
    if not form.is_valid():
        raise InvalidInput(Fault(name, str(causes[0])) for name, causes in form.errors.items())
    return form.cleaned_data


def _suite(slug: str) -> Suite:
    return get_object_or_404(entries.challenge_suites().select_related("policy"), slug=slug)


def _draft_key(suite: Suite) -> str:
    return f"challenge-draft:{suite.slug}"
