"""From the flags and the environment to the place where a command's runs are made."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from evals.client.flags import Flags, checked_flag
from evals.client.remote import OnServer
from evals.client.server import Server
from sable.errors import InvalidInput

if TYPE_CHECKING:
    from evals.client.local.models_by_name import Reach

_WITH_NO_SERVER = ("judge", "concurrency", "omit")


def chosen_server(options: Mapping[str, Any]) -> OnServer | None:
    """None if the runs are to be made in this process."""
    if options.get("base_url") is not None or not os.environ.get("SABLE_SESSION_TOKEN", "").strip():
        return None
    for flag in filter(options.get, _WITH_NO_SERVER):
        cause = "a server's catalogue decides this; to run with no server, unset SABLE_SESSION_TOKEN"
        raise InvalidInput.at(f"--{flag}", cause)
    return OnServer(Server.from_environment())


def chosen_reach(models: Sequence[str], flags: Flags, base_url: str | None) -> "Reach":
    # Imported here, since a server's client calls no provider.
    from evals.client.local.models_by_name import Reach, api_address, moved_providers

    address = None if base_url is None else checked_flag("base_url", base_url, api_address)
    typed = {*flags.models, *filter(None, [flags.judge])}
    return Reach(address, moved_providers(models), typed, flags.concurrency, tuple(flags.omit))
