"""Runners' own keys for the catalogue's engines."""

import re
from dataclasses import dataclass, replace

from django.db.models import F, Q

from catalogue.models import Engine, ProviderKey
from catalogue.targets import Endpoint
from sable.accounts.models import Account
from sable.db.encryption import decrypt, encrypt
from sable.errors import InvalidInput

_HEADER_SAFE = re.compile(r"[!-~]{1,4096}")
_CHOOSES_FEATURES = ("-beta", "-version")  # how such headers' names end


def save_key(account: Account, engine: Engine, api_key: str, *, shown_url: str | None = None) -> None:
    """`shown_url` is the address that the runner was looking at, if they were shown one."""
    if shown_url not in (None, engine.base_url):
        raise InvalidInput.at("engine", "this engine's address has just changed; read the new one first")
    if not engine.runner_keys:
        raise InvalidInput.at("engine", "this engine does not take runners' keys")
    if not _HEADER_SAFE.fullmatch(api_key := api_key.strip()):
        raise InvalidInput.at("api_key", "a key is up to 4,096 ASCII characters with no spaces")
    encrypted = encrypt(api_key.encode(), context=_context(account, engine.id, engine.base_url))
    ProviderKey.objects.update_or_create(
        account=account, engine=engine, defaults={"sealed": encrypted, "base_url": engine.base_url}
    )


@dataclass(frozen=True, slots=True)
class KeySlot:
    engine: Engine
    saved: ProviderKey | None

    @property
    def left_behind(self) -> bool:
        return self.saved is not None and self.saved.base_url != self.engine.base_url


def slots_of(account: Account) -> list[KeySlot]:
    """The engines that take keys, and any that no longer does but still has one to forget."""
    saved = {key.engine_id: key for key in account.provider_keys.defer("sealed")}
    engines = Engine.objects.filter(Q(runner_keys=True) | Q(pk__in=saved)).prefetch_related("routes__model")
    return [KeySlot(engine, saved.get(engine.id)) for engine in engines]


def engines_with_key(account: Account) -> set[str]:
    usable = account.provider_keys.filter(base_url=F("engine__base_url"), engine__runner_keys=True)
    return set(usable.values_list("engine_id", flat=True))


def on_own_key(account: Account, endpoint: Endpoint) -> Endpoint:
    """Never with the operator's credentials, which almost any header could hold.

    A key that has gone becomes None, which fails the call.
    """
    kept = {
        name: value for name, value in endpoint.headers.items() if name.lower().endswith(_CHOOSES_FEATURES)
    }
    return replace(endpoint, api_key=read_key(account, endpoint), headers=kept)


def read_key(account: Account, endpoint: Endpoint) -> str | None:
    key = account.provider_keys.filter(engine=endpoint.engine, base_url=endpoint.base_url).first()
    if key is None or not endpoint.runner_keys:
        return None
    return decrypt(key.sealed, context=_context(account, endpoint.engine, key.base_url)).decode()


def _context(account: Account, engine_id: str, base_url: str) -> str:
    return f"provider-key {account.runner_id} {engine_id} {base_url}"
