from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from typing_extensions import TypedDict

from catalogue import provider_keys
from catalogue.models import Engine
from sable.api.answers import Answer, NoContent
from sable.api.bodies import Body
from sable.api.views import SessionView


class ProviderKeyBody(Body):
    api_key = serializers.CharField(write_only=True)


class SavedKey(TypedDict):
    engine: str
    saved: bool


class ProviderKeyDetail(SessionView):
    body = ProviderKeyBody

    def put(self, request: Request, engine_id: str) -> Answer[SavedKey]:
        """Save your own key for an engine. It is encrypted at rest and never shown again."""
        api_key = self.body.read(request)["api_key"]
        engine = get_object_or_404(Engine, pk=engine_id)
        provider_keys.save_key(self.account, engine, api_key)
        return Answer({"engine": engine.id, "saved": True})

    def delete(self, request: Request, engine_id: str) -> NoContent:
        """Forget your key for an engine."""
        get_object_or_404(self.account.provider_keys, engine=engine_id).delete()
        return NoContent()
