"""From the flags and the environment to the place where a command's runs are made."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from catalogue.values import check_model_id
from evals.client.flags import Flags, checked_flag
from evals.client.remote import OnServer
from evals.client.server import Server
from sable.environment import setting
from sable.errors import InvalidInput

if TYPE_CHECKING:
    from evals.client.local.models_by_name import Reach

USE_NO_SERVER = "to run with no server, unset SABLE_SESSION_TOKEN"
RUNS_NO_CODE = "a server runs no code of yours, and calls no address of yours"
FETCHES_ANSWERS = "a server signs only answers that it fetched"
_WITH_NO_SERVER = {"target": RUNS_NO_CODE, "answers": FETCHES_ANSWERS} | dict.fromkeys(
    ("concurrency", "omit", "timeout", "header", "extra_body", "judge_max_tokens"),
    "a server's catalogue decides this",
)


def chosen_server(options: Mapping[str, Any]) -> OnServer | None:
    """None if the runs are to be made in this process."""
    if options.get("base_url") is not None or not os.environ.get("SABLE_SESSION_TOKEN", "").strip():
        return None
    for flag in filter(options.get, _WITH_NO_SERVER):
        raise InvalidInput.at(f"--{flag.replace('_', '-')}", f"{_WITH_NO_SERVER[flag]}; {USE_NO_SERVER}")
    return OnServer(Server.from_environment())


def chosen_judge(flags: Flags, in_file: str | None = None) -> str | None:
    """For runs in this process. There is no default, since a model favours its own answers."""
    return (
        flags.judge
        or in_file
        or setting("SABLE_JUDGE", lambda text: text and check_model_id(text), "")
        or None
    )


def judge_required(advice: str = "") -> InvalidInput:
    cause = "is required, because a model must grade some of these cases; name one, or set SABLE_JUDGE"
    return InvalidInput.at("--judge", cause + advice)


def chosen_reach(models: Sequence[str], judge: str | None, flags: Flags, base_url: str | None) -> "Reach":
    # Imported here, since a server's client calls no provider.
    from evals.client.local.models_by_name import Reach, api_address, keyed_providers, moved_providers

    address = None if base_url is None else checked_flag("base_url", base_url, api_address)
    typed = flags.models
    if not models:  # beside a target, the judge is the only model that the flags can be meant for
        if flags.extra_body:
            raise InvalidInput.at("--extra-body", "is for a model under test; a target's body is its request")
        models, typed = [judge] if judge else [], [flags.judge] if flags.judge else []
    moved, keyed = moved_providers(models), keyed_providers(typed, judge)
    return Reach(
        address,
        moved,
        keyed,
        flags.key_variable,
        flags.concurrency,
        tuple(flags.omit),
        timeout_s=flags.timeout_s,
        judge_max_tokens=flags.judge_max_tokens,
        headers=flags.headers,
        extra_body=flags.extra_body,
        is_cost_limited=flags.max_cost_micro_usd is not None,
        tested=tuple(models),
    )
