"""What is known of a model's family and its provider, so that no setting has to say it."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from sable.errors import SableError

if TYPE_CHECKING:
    from catalogue.targets import Target

_REASONS = re.compile(r"(o[0-9]|gpt-([5-9]|[1-9][0-9])(?![0-9]))(?!.*-chat)")
_SAMPLES_ITS_OWN_WAY = re.compile(r"\bclaude-[a-z]+-(4[-.][7-9]|[5-9])(?![0-9])")


def reasons_by_default(upstream_model: str) -> bool:
    return bool(_REASONS.match(upstream_model.rpartition("/")[2]))


def takes_a_temperature(target: "Target") -> bool:
    name = target.endpoints[0].upstream_model
    return not ("temperature" in target.omit or reasons_by_default(name) or _SAMPLES_ITS_OWN_WAY.search(name))


def check_settings(target: "Target", stated: Mapping[str, Any], options: Collection[str]) -> None:
    """Refuses by name what the provider would refuse or ignore.

    `stated` has a suite's parameters, and its `temperature` and `max_tokens` if it states them. `options`
    names those of `tools`, `tool_choice` and `response_format` that any task sends.
    """
    if refused := [name for name in options if name in target.omit]:
        message = f"The suite sends {' and '.join(refused)}, which {target.model} does not take."
        raise SableError("model_not_allowed", f"{message} Choose another model.", param="model")
