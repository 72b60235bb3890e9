"""Types for the fields of the API's documents.

A document is a TypedDict. mypy holds its presenter to it, and `sable.api.schema` has pydantic turn it
into the OpenAPI schema. Nothing here imports pydantic, which is slow to load. On Python 3.11 pydantic reads
only the TypedDict of `typing_extensions`.
"""

from collections.abc import Callable
from typing import Annotated, Any


class Keywords:
    """An annotation that adds JSON Schema keywords to its type."""

    def __init__(self, **keywords: object) -> None:
        self._keywords = keywords

    def __get_pydantic_json_schema__(self, schema: Any, generate: Any) -> Any:
        return generate(schema) | self._keywords


class Late:
    """An annotation that describes its type as another, which is worked out when the schema is."""

    def __init__(self, described_as: Callable[[], Any]) -> None:
        self._described_as = described_as

    def __get_pydantic_core_schema__(self, declared: Any, handler: Any) -> Any:
        return handler.generate_schema(self._described_as())


Count = Annotated[int, Keywords(minimum=0)]
Time = Annotated[str, Keywords(format="date-time")]
Hash = Annotated[str, Keywords(pattern="^[0-9a-f]{64}$")]
