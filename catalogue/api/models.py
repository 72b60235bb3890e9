from typing import Any, Literal, NotRequired

from rest_framework.request import Request
from typing_extensions import TypedDict

from catalogue.models import Model
from catalogue.parameters import UNSTATED
from catalogue.pricing import PriceDocument
from catalogue.targets import Api, Target, all_targets, served_target
from sable.api.answers import Answer
from sable.api.json_types import Count
from sable.api.views import PublicView


class EngineDocument(TypedDict):
    id: str
    upstream_model: str
    runner_keys: bool
    api: Api


class ModelDocument(TypedDict):
    id: str
    object: Literal["model"]
    created: Count
    owned_by: str
    name: str
    aliases: list[str]
    engines: list[EngineDocument]
    context_tokens: Count | None
    parameters: NotRequired[dict[str, str]]
    max_tokens: Count
    temperature: NotRequired[float | None]
    extra_body: NotRequired[dict[str, Any]]
    price: PriceDocument
    judge: bool


class ModelListDocument(TypedDict):
    object: Literal["list"]
    data: list[ModelDocument]
    next: None


class ModelList(PublicView):
    def get(self, request: Request) -> Answer[ModelListDocument]:
        """The catalogue in OpenAI's list shape. Prices are micro-USD per million tokens."""
        return Answer({"object": "list", "data": _model_documents(all_targets()), "next": None})


class ModelDetail(PublicView):
    def get(self, request: Request, model_id: str) -> Answer[ModelDocument]:
        """One model, by its id or an alias."""
        return Answer(_model_documents([served_target(model_id)])[0])


def _model_documents(targets: list[Target]) -> list[ModelDocument]:
    rows = Model.objects.prefetch_related("aliases").in_bulk([target.model for target in targets])
    return [_model_document(target, row) for target in targets if (row := rows.get(target.model))]


def _model_document(target: Target, row: Model) -> ModelDocument:
    document: ModelDocument = {
        "id": target.model,
        "object": "model",
        "created": int(row.created_at.timestamp()),
        "owned_by": target.endpoints[0].engine,
        "name": target.name,
        "aliases": [alias.name for alias in row.aliases.all()],
        "engines": [
            {
                "id": end.engine,
                "upstream_model": end.upstream_model,
                "runner_keys": end.runner_keys,
                "api": end.api,
            }
            for end in target.endpoints
        ],
        "context_tokens": target.context_tokens,
        "max_tokens": target.max_tokens,
        "price": target.price.document(),
        "judge": row.is_judge,
    }
    if target.parameters:
        document["parameters"] = dict(target.parameters)
    if target.temperature != UNSTATED:
        document["temperature"] = None if target.temperature is None else float(target.temperature)
    if target.extra_body:
        document["extra_body"] = dict(target.extra_body)
    return document
