"""Where a model's calls go, as far as a client can learn it. It never holds an address or a key."""

from dataclasses import dataclass
from typing import Any

from catalogue.targets import Target

MODELS_PATH = "/v1/models"


@dataclass(frozen=True, slots=True)
class Route:
    model: str  # its id, though it may have been asked for by an alias
    engine: str | None  # None at an address that the caller gave, which could be anyone's engine
    upstream_model: str | None  # None for a stored run from before routes were recorded

    @classmethod
    def of(cls, target: Target) -> "Route":
        """Its first, which is the one that a contract records."""
        return cls(target.model, target.endpoints[0].engine, target.endpoints[0].upstream_model)


def listed_route(listing: Any, name: str) -> Route | None:
    """Of a model's id or alias in a document of `/v1/models`, which may be a stranger's and of any shape."""
    try:
        entry = next(each for each in listing["data"] if name in (each["id"], *each["aliases"]))
        first = entry["engines"][0]
        names = entry["id"], first["id"], first["upstream_model"]
    except (StopIteration, LookupError, TypeError, AttributeError):
        return None
    return Route(*names) if all(isinstance(name, str) for name in names) else None
