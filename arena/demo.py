"""What `sable demo` sets up. Each step adds what is missing and leaves alone what an operator has changed."""

import secrets
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.db import transaction

from arena.models import Suite
from arena.policies import Prepared, prepare, publish_prepared
from catalogue.files import CatalogueDraft, read_catalogue_file
from catalogue.loading import load_catalogue
from catalogue.models import Alias, Engine, Model
from catalogue.upstream import embedded
from evals.suitefiles import Kind, read_suite_file
from receipts.ledger.balances import add_credit
from sable import environment
from sable.accounts.models import Account
from sable.money import MICRO

DATA = Path(__file__).parent / "data"
CORE_SUITE = "sable-core-v1"
OPERATOR = "operator"
ALIAS = "sable"
STARTING_CREDIT_MICRO_USD = 5 * MICRO


def set_up_models(*, small: bool) -> list[str]:
    """Downloads and converts the models, publishes the demo's suites, and returns the models' ids."""
    catalogue = read_catalogue_file(DATA / "demo-catalogue.yaml")  # smallest first
    chosen = catalogue.models[:1] if small else catalogue.models
    for model in chosen:
        embedded.prepare(model.routes[0].model, settings.SABLE_MODEL_DIR)
    roster = [model.id for model in chosen]
    core = replace(read_suite_file(DATA / f"{CORE_SUITE}.yaml", Kind.ARENA), roster=tuple(roster))
    suites = [prepare(core), prepare(read_suite_file(DATA / "demo-challenge.yaml", Kind.ARENA))]
    with transaction.atomic():
        added = _add_to_catalogue(replace(catalogue, models=chosen))
        _point_alias([model.id for model in catalogue.models], added)
        _publish_suites(suites, added)
    return roster


@transaction.atomic
def set_up_accounts() -> str | None:
    """Returns the operator's password if the account is new."""
    if not settings.SABLE_HOUSE_ACCOUNT:
        settings.SABLE_HOUSE_ACCOUNT = "house"
        environment.remember(settings.SABLE_HOME, "SABLE_HOUSE_ACCOUNT", "house")
    if not Account.objects.filter(username=settings.SABLE_HOUSE_ACCOUNT).exists():
        _fund(Account.objects.create_user(settings.SABLE_HOUSE_ACCOUNT))
    if Account.objects.filter(username=OPERATOR).exists():
        return None
    password = secrets.token_urlsafe(15)
    _fund(Account.objects.create_superuser(OPERATOR, password=password))
    return password


def _fund(account: Account) -> None:
    add_credit(account, STARTING_CREDIT_MICRO_USD, "Demo credit")


def _add_to_catalogue(catalogue: CatalogueDraft) -> list[str]:
    engines = tuple(
        engine for engine in catalogue.engines if not Engine.objects.filter(pk=engine.id).exists()
    )
    models = tuple(model for model in catalogue.models if not Model.objects.filter(pk=model.id).exists())
    load_catalogue(replace(catalogue, engines=engines, models=models))
    return [model.id for model in models]


def _point_alias(ours: list[str], added: list[str]) -> None:
    taken = (
        Alias.objects.filter(name=ALIAS).exclude(model__in=ours).exists()
        or Model.objects.filter(pk=ALIAS).exists()
    )
    if added and not taken:
        largest = max(Model.objects.filter(pk__in=ours).values_list("pk", flat=True), key=ours.index)
        Alias.objects.update_or_create(name=ALIAS, defaults={"model_id": largest})


def _publish_suites(suites: list[Prepared], added: list[str]) -> None:
    for prepared in suites:
        if not Suite.objects.filter(slug=prepared.draft.slug).exists():
            publish_prepared(prepared)
    Suite.objects.get(slug=CORE_SUITE).roster.add(*Model.objects.filter(pk__in=added))
