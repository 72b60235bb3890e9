"""Changing the catalogue: the lock that orders all changes, and the loading of a file."""

from dataclasses import asdict

from django.db import transaction

from catalogue.files import CatalogueDraft, ModelDraft
from catalogue.models import Alias, Engine, Guardrail, Model, Route
from sable.errors import Fault, InvalidInput
from sable.reading.faults import in_written_order

_ADVISORY_KEY = int.from_bytes(b"sablecat")


def lock_catalogue() -> None:
    """Also taken to publish a suite. It comes before every other lock, and lasts until the transaction ends.

    Row locks would not do: a file and a roster may name the same models in opposite orders, and a row that
    is yet to be added cannot be locked. On SQLite the transaction holds the one write lock already.
    """
    connection = transaction.get_connection()
    assert connection.in_atomic_block
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_KEY])


@transaction.atomic
def load_catalogue(draft: CatalogueDraft) -> None:
    """Creates or updates what the file names, and leaves the rest."""
    lock_catalogue()
    if faults := _dangling_names(draft):
        raise InvalidInput(in_written_order(faults, draft.positions))
    for engine in draft.engines:
        Engine.objects.update_or_create(pk=engine.id, defaults=asdict(engine))
    Alias.objects.filter(model__in=[model.id for model in draft.models]).delete()
    for model in draft.models:
        _save_model(model)
    for guardrail in draft.guardrails:
        Guardrail.objects.update_or_create(name=guardrail.name, defaults={"pattern": guardrail.pattern})
    if draft.judge:
        Model.objects.filter(is_judge=True).update(is_judge=False)
        alias = Alias.objects.filter(name=draft.judge).first()
        Model.objects.filter(pk=alias.model_id if alias else draft.judge).update(is_judge=True)
    if draft.judge or draft.judge_max_tokens:
        Model.objects.filter(is_judge=True).update(judge_max_tokens=draft.judge_max_tokens)


def _save_model(draft: ModelDraft) -> None:
    fields = {name: value for name, value in asdict(draft).items() if name not in ("aliases", "routes")}
    model, _ = Model.objects.update_or_create(pk=draft.id, defaults=fields)
    model.routes.all().delete()
    Route.objects.bulk_create(
        Route(model=model, engine_id=route.engine, upstream_model=route.model, position=position)
        for position, route in enumerate(draft.routes)
    )
    for name in draft.aliases:
        Alias.objects.update_or_create(name=name, defaults={"model": model})


def _dangling_names(draft: CatalogueDraft) -> list[Fault]:
    listed = {model.id for model in draft.models}
    engines = {*Engine.objects.values_list("pk", flat=True), *(engine.id for engine in draft.engines)}
    models = {*Model.objects.values_list("pk", flat=True), *listed}
    kept_aliases = set(Alias.objects.exclude(model__in=listed).values_list("name", flat=True))
    faults = []
    for index, model in enumerate(draft.models):
        place = f"models[{index}]"
        faults += [
            Fault(
                f"{place}.routes[{position}].engine",
                f"there is no engine {route.engine!r}; the engines: {', '.join(sorted(engines)) or 'none'}",
            )
            for position, route in enumerate(model.routes)
            if route.engine not in engines
        ]
        faults += [
            Fault(f"{place}.aliases", f"{name!r} is a model's id") for name in model.aliases if name in models
        ]
        if model.id in kept_aliases:
            faults.append(Fault(f"{place}.id", f"{model.id!r} is another model's alias"))
    names = models | kept_aliases | {name for model in draft.models for name in model.aliases}
    if draft.judge and draft.judge not in names:
        faults.append(Fault("judge", f"there is no model {draft.judge!r}"))
    if draft.judge_max_tokens and not (draft.judge or Model.objects.filter(is_judge=True).exists()):
        faults.append(Fault("judge_max_tokens", "there is no judge; name one under judge"))
    return faults
