"""Whether a rerun reaches the model that a contract names. `terms` is a contract, or its judge's part."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from evals.client.routes import Route

_NAME_CHARS_SHOWN = 200
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.:/@+-]+")


class Likeness(Enum):
    SAME = auto()
    REROUTED = auto()  # the same id, which leads to a model of another name
    OTHER = auto()


@dataclass(frozen=True, slots=True)
class Routes:
    """Each is None where it is not known."""

    model: Route | None = None  # the rerun's
    judge: Route | None = None
    at_site: Route | None = None  # where the publishing site sends the published id today


def likeness(terms: Mapping[str, Any], model: str, route: Route | None) -> Likeness:
    """An id is only a site's label, so the engine's own name for the model decides wherever it is known."""
    has_its_id = terms["model"] in (model, route.model if route else model)
    if route is None or route.upstream_model is None:
        return Likeness.SAME if has_its_id else Likeness.OTHER
    if _name_one_model(route.upstream_model, terms["upstream_model"]):
        return Likeness.SAME
    return Likeness.REROUTED if has_its_id else Likeness.OTHER


def model_caveats(
    contract: Mapping[str, Any], model: str, routes: Routes, *, ahead: bool = False
) -> Iterator[str]:
    """These are known before anything is spent. With `ahead`, they are worded for that moment."""
    uses, used = ("will use", "used ") if ahead else ("used", "")
    its_id, then = named(contract["model"]), described(route_in(contract))
    if routes.at_site and has_moved(contract, routes.at_site):
        yield (
            f"The route of {its_id} has changed since the published run: it was {then}, "
            f"and the publishing site now uses {described(routes.at_site)}."
        )
    if likeness(contract, model, routes.model) is Likeness.OTHER:
        theirs = _id_and_name(contract)
        yield f"The rerun {uses} the model {named(model)}, and the published run {used}{theirs}."
    elif routes.model and routes.model != routes.at_site and has_moved(contract, routes.model):
        yield f"The rerun's route is {described(routes.model)}, and the published run's was {then}."


def judge_caveats(
    llm: Mapping[str, Any], judge: str, route: Route | None, *, ahead: bool = False
) -> Iterator[str]:
    if likeness(llm, judge, route) is Likeness.OTHER:
        now, then = ("will be", "was ") if ahead else ("was", "")
        yield f"The rerun's judge {now} {named(judge)}, and the published run's {then}{_id_and_name(llm)}."
    elif route and has_moved(llm, route):
        then = described(route_in(llm))
        yield f"The judge's route is {described(route)}, and in the published run it was {then}."


def route_in(terms: Mapping[str, Any]) -> Route:
    return Route(terms["model"], terms["engine"], terms["upstream_model"])


def has_moved(terms: Mapping[str, Any], route: Route) -> bool:
    """As far as the route is known."""
    same_engine = route.engine in (None, terms["engine"])
    return not (same_engine and route.upstream_model in (None, terms["upstream_model"]))


def described(route: Route) -> str:
    model = named(route.upstream_model) if route.upstream_model is not None else None
    engine = f"the engine {named(route.engine)}" if route.engine is not None else None
    return " on ".join(filter(None, [model, engine]))


def named(name: str) -> str:
    """A site chooses its names, and one with spaces or line breaks could pass for a part of the report."""
    shown = name[:_NAME_CHARS_SHOWN]
    return name if _PLAIN_NAME.fullmatch(name) and shown == name else repr(shown)


def _id_and_name(terms: Mapping[str, Any]) -> str:
    its_id, its_name = named(terms["model"]), named(terms["upstream_model"])
    return its_id if its_id == its_name else f"{its_id} ({its_name})"


def _name_one_model(one: str, other: str) -> bool:
    """A reseller puts the maker in front: OpenRouter's `openai/gpt-4o` is OpenAI's `gpt-4o`."""
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")
