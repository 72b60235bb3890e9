from typing import Any

from rest_framework.request import Request

from sable.api.answers import Answer
from sable.api.views import PublicView


def api_description() -> dict[str, Any]:
    from sable.api.schema import openapi_document  # slow to import, and seldom asked for

    return openapi_document()


class OpenApi(PublicView):
    def get(self, request: Request) -> Answer[dict[str, Any]]:
        """This API, as an OpenAPI 3.1 document."""
        return Answer(api_description())
