"""A rerun with no server, on the reader's own key.

Only flags and the environment choose a model, a key or an address. The publishing site is not trusted to.
"""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from arena.reruns.published import Published, checked_call
from arena.reruns.routes import Likeness, described, likeness, route_in
from catalogue.providers import PROVIDERS, split_name
from catalogue.values import check_model_id
from evals.client.backends import Backend
from evals.content import SuiteDraft, json_object
from evals.suitefiles import Kind, suite_document, suite_from_document
from sable.errors import InvalidInput, SableError
from sable.limits import MAX_COMPLETION_TOKENS

if TYPE_CHECKING:
    from evals.client.local.models_by_name import Reach


def backend_for(published: Published, model: str, judge: str | None, reach: "Reach") -> Backend:
    """With no catalogue here, the contract says how its own model and judge are asked."""
    # Imported here, since a server's client needs no runner.
    from evals.client.local.backend import InProcess
    from evals.client.local.models_by_name import Habits

    contract, llm, plain = published.contract, published.contract["judge"]["llm"], InProcess(reach, judge)

    def is_named_in(terms: Mapping[str, Any], name: str) -> bool:
        return likeness(terms, name, plain.route_of(name)) is not Likeness.OTHER

    habits = (
        {model: Habits(published.omitted, **checked_call(contract))} if is_named_in(contract, model) else {}
    )
    if llm and judge and is_named_in(llm, judge):
        own = {"parameters": json_object(llm.get("parameters")), "temperature": llm.get("temperature", "0")}
        # Under one name, the judge's own settings would go with the answers too.
        would_leak = judge == model and llm["model"] != contract["model"]
        limit = min(llm["max_tokens"], MAX_COMPLETION_TOKENS)
        given: dict[str, Any] = {} if would_leak else own | checked_call(llm)
        habits[judge] = replace(habits.get(judge, Habits()), judge_max_tokens=limit, **given)
    return InProcess(replace(reach, habits=habits), judge)


def checked(draft: SuiteDraft) -> SuiteDraft:
    """As a server checks what it is sent. A parameter named `model` or `n` would spend the key elsewhere."""
    try:
        return suite_from_document(suite_document(draft), Kind.EVAL)
    except InvalidInput as error:
        message = f"The published suite is not one that this release can run. {error.message}"
        raise SableError(error.code, message) from None


def suggested_command(published: Published, url: str, base_url: str | None = None) -> str:
    """For the reader to look over and type, with capitals for what only they can know."""
    contract, judge = published.contract, published.contract["judge"]["llm"]
    has_provider = contract["engine"] in PROVIDERS and not base_url
    command = ["sable", "rerun", url, published.run_id, "--model", _as_flag(contract, base_url)]
    if judge and has_provider and judge["engine"] not in PROVIDERS:
        # A --base-url for the judge would take the model's calls, and its provider's key, as well.
        command += ["--judge", f"PROVIDER:{_typable_name(judge)}"]
    elif judge:
        command += ["--judge", _as_flag(judge, base_url)]
    if not has_provider:
        command += ["--base-url", base_url or "URL"]
    return shlex.join(command)


def model_required(published: Published, url: str, base_url: str | None) -> SableError:
    message = (
        "With no server, --model is required: the publishing site may not choose where your key goes.\n"
        f"The published run used {described(route_in(published.contract))}. To ask it yourself:\n\n"
        f"  {suggested_command(published, url, base_url)}\n\n"
        f"In place of --base-url, a model can start with a provider, as in openai:NAME "
        f"({', '.join(PROVIDERS)}). To use a Sable server, set SABLE_SESSION_TOKEN and give no --base-url."
    )
    return SableError("invalid_input", message, param="model")


def _typable_name(terms: Mapping[str, Any]) -> str:
    try:
        return check_model_id(terms["upstream_model"])
    except ValueError:
        return "NAME"


def _as_flag(terms: Mapping[str, Any], base_url: str | None) -> str:
    name = _typable_name(terms)
    if terms["engine"] in PROVIDERS and not base_url:
        return f"{terms['engine']}:{name}"
    # A name that starts like a provider would otherwise send that provider's key to --base-url.
    return "NAME" if split_name(name)[0] else name
