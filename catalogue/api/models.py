from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from catalogue import provider_keys
from catalogue.models import Engine, Model
from catalogue.targets import Target, all_targets, served_target
from sable.api.bodies import Body
from sable.api.views import PublicView, SessionView


class ModelList(PublicView):
    def get(self, request: Request) -> Response:
        """The catalogue in OpenAI's list shape. Prices are micro-USD per million tokens."""
        return Response({"object": "list", "data": _model_documents(all_targets()), "next": None})


class ModelDetail(PublicView):
    def get(self, request: Request, model_id: str) -> Response:
        """One model, by its id or an alias."""
        return Response(_model_documents([served_target(model_id)])[0])


def _model_documents(targets: list[Target]) -> list[dict[str, Any]]:
    rows = Model.objects.prefetch_related("aliases").in_bulk([target.model for target in targets])
    return [
        {
            "id": target.model,
            "object": "model",
            "created": int(row.created_at.timestamp()),
            "owned_by": target.endpoints[0].engine,
            "name": target.name,
            "aliases": [alias.name for alias in row.aliases.all()],
            "engines": [{"id": end.engine, "runner_keys": end.runner_keys} for end in target.endpoints],
            "context_tokens": target.context_tokens,
            "price": target.price.document(),
            "judge": row.is_judge,
        }
        for target in targets
        if (row := rows.get(target.model))
    ]


class ProviderKeyBody(Body):
    api_key = serializers.CharField(write_only=True)


class ProviderKeyDetail(SessionView):
    def put(self, request: Request, engine_id: str) -> Response:
        """Save your own key for an engine. It is encrypted at rest and never shown again."""
        api_key = ProviderKeyBody.read(request)["api_key"]
        engine = get_object_or_404(Engine, pk=engine_id)
        provider_keys.save_key(self.account, engine, api_key)
        return Response({"engine": engine.id, "saved": True})

    def delete(self, request: Request, engine_id: str) -> Response:
        """Forget your key for an engine."""
        get_object_or_404(self.account.provider_keys, engine=engine_id).delete()
        return Response(status=204)
