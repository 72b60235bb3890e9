"""A run's result in the terms of the command's flags and variables, since there is no catalogue."""

import re
from dataclasses import replace

from catalogue.targets import Endpoint
from catalogue.upstream import giving_way
from catalogue.upstream.messages import ModelGone, NoEngine
from evals.client.local.models_by_name import NamedModel
from evals.content import Settings
from evals.results.run_result import RunResult
from evals.runner.failures import OF_THE_JUDGE
from sable.errors import ErrorClass

_IN_LOCAL_TERMS = {
    "list it under the model's omit in the catalogue": "leave it out with --omit",
    "its value, or the engine's limit_field in the catalogue": "--max-tokens, or the suite's max_tokens",
    "max_tokens, in the suite or for the model": "--max-tokens, or the suite's max_tokens",
    "The operator can raise its timeout_s in the catalogue": "Raise --timeout",
    "The operator can lower its concurrency, or raise SABLE_PATIENCE_S for runs": (
        "Or lower --concurrency, or raise SABLE_PATIENCE_S"
    ),
    "The operator can raise judge_max_tokens in the catalogue": "Raise --judge-max-tokens",
    "the engine base-url": "the engine at --base-url",
    "route it to one exact version in the catalogue": "name one exact version",
    "The server's log may say why": "Any cause is printed above",
}


def in_local_terms(message: str) -> str:
    for on_a_server, here in _IN_LOCAL_TERMS.items():
        message = message.replace(on_a_server, here)
    return message


def as_learnt(result: RunResult, endpoint: Endpoint, settings: Settings) -> RunResult:
    """With the settings that were really sent, where they were not those that Sable chose."""
    if result.temperature == "0" and giving_way.refused_a_temperature(endpoint):
        result = replace(result, temperature=None)
    limit = giving_way.limit_sent(endpoint, result.max_tokens)
    if not settings.limit_is_default or limit == result.max_tokens:
        return result
    ours = re.compile(rf"(the|a default) limit of {result.max_tokens:,} tokens")
    theirs = f"the engine's limit of {limit:,} tokens" if limit else "the engine's own limit or context"
    notes, message = [ours.sub(theirs, note) for note in result.notes], result.error_message
    result = replace(result, notes=notes, error_message=message and ours.sub(theirs, message))
    return replace(result, max_tokens=limit or result.max_tokens)


def mistake_in(model: NamedModel, error_class: str, message: str) -> str | None:
    """One line on the wrong key, model or address that made a model's first call fail. None for an outage."""
    name, endpoint, message = model.target.model, model.endpoint, message.removeprefix(OF_THE_JUDGE)
    if endpoint.application:
        is_absent = message == NoEngine.MESSAGE or message.startswith(NoEngine.UNREACHED)
        cause = (
            message.removeprefix(NoEngine.UNREACHED)
            if message != NoEngine.MESSAGE
            else " Check that it is up."
        )
        return f"{name} was not reached.{cause}" if is_absent else None
    address = f"Check {model.address_from}" if model.address_from else "Check that it can be reached"
    if error_class == ErrorClass.UPSTREAM_AUTH:
        variables = " or ".join(model.key_variables)
        fault = f"refused the key in {variables}" if endpoint.api_key else "wants a key, and was sent none"
        if endpoint.api_key and model.address_from != "--base-url":
            return f"{name}: {endpoint.base_url} {fault}."
        return f"{name}: {endpoint.base_url} {fault}. --api-key-env NAME gives --base-url its key."
    if message == NoEngine.MESSAGE:
        return f"{name}: no engine answered at {endpoint.base_url}. {address}."
    if message.startswith(NoEngine.UNREACHED):
        return f"{name}: {message.replace(NoEngine.UNREACHED, f'{endpoint.base_url} was not reached.')}"
    if message == ModelGone.MESSAGE:
        advice = f", and {model.address_from}, which often ends in /v1" if model.address_from else ""
        return f"{name}: {endpoint.base_url} has no model {endpoint.upstream_model}. Check its name{advice}."
    if error_class in (ErrorClass.UPSTREAM_REJECTED, ErrorClass.UPSTREAM_QUOTA):
        return f"{name}: {in_local_terms(message or ErrorClass(error_class).explanation)}"
    return None
