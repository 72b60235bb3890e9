"""The one way that a route reads a small JSON body."""

from typing import Any, ClassVar

from rest_framework import serializers
from rest_framework.request import Request

from sable.errors import Fault, InvalidInput
from sable.reading.faults import label


class Body(serializers.Serializer[None]):
    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        body = cls(data=request.data)
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)


class StrictBody(Body):
    """Unknown keys are refused, since a misspelt option could cost a whole run."""

    read_only_keys: ClassVar[tuple[str, ...]] = ()  # what the answer adds, so that it can be sent back

    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        keys = list(cls().fields)
        if unknown := [key for key in request.data if key not in (*keys, *cls.read_only_keys)]:
            cause = f"unknown key; the keys here are {', '.join(keys)}"
            raise InvalidInput(Fault(label(key), cause) for key in unknown[:20])
        return super().read(request)
