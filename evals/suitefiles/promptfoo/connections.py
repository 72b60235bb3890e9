"""Where a config sends a model's calls, and with which key and headers."""

import re
from typing import Any

from catalogue.providers import PROVIDERS
from evals.suitefiles.promptfoo.javascript import printed, typed
from sable.reading.fields import is_given, without
from sable.reading.terms import current_terms

_BY_ADDRESS = {
    listed.base_url: name for name, listed in PROVIDERS.items() if listed.key_variables and listed.base_url
}
_KEY_FROM_ENV = re.compile(r"(?:\{\{ *env\.|\$\{)(\w+) *\}\}?")
_KEYS = ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "headers")


def connection_in(node: dict[str, Any], env: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The provider less its connection, and that. Without --allow-code it stays in, to be refused."""
    written, node = node.get("config"), without_usual_connection(node)
    vendor, config = str(node.get("id")).partition(":")[0], node.get("config")
    # Sable asks Google by another API than promptfoo does, so the same address would not serve it.
    keys = _KEYS[2:] if vendor == "google" else _KEYS
    if current_terms().code_refusal() or vendor not in PROVIDERS:
        return node, {}
    given = {
        key: typed(config[key]) for key in keys if isinstance(config, dict) and is_given(config.get(key))
    }
    for name in env:
        if found := re.fullmatch(
            rf"{vendor.upper()}_(?:OPENAI_)?(?:API_)?(?:BASE_URL|ENDPOINT|(HOST))", name
        ):
            given.setdefault("apiHost" if found[1] else "apiBaseUrl", env[name])
        elif name in PROVIDERS[vendor].key_variables:
            given.setdefault("apiKeyEnvar", name)
    if host := given.get("apiHost"):
        given["apiBaseUrl"] = f"https://{str(host).removeprefix('https://').rstrip('/')}/v1"
    # At another address, even its own key is a choice.
    if "apiBaseUrl" in given and isinstance(written, dict):
        given = {key: written[key] for key in ("apiKey", "apiKeyEnvar") if is_given(written.get(key))} | given
    if variable := given.get("apiKeyEnvar"):
        given.setdefault("apiKey", f"{{{{ env.{variable} }}}}")
    parts = {
        "address": given.get("apiBaseUrl"),
        "key": printed(given.get("apiKey")),
        "headers": given.get("headers"),
    }
    parts = {name: part for name, part in parts.items() if part}
    rest = node | {"config": without(config, *keys)} if isinstance(config, dict) else node
    return rest, parts and parts | {"env": env}


def without_usual_connection(node: dict[str, Any]) -> dict[str, Any]:
    """Drops an address or a key variable that is a listed provider's own, since that chooses nothing."""
    vendor, colon, name = str(node.get("id")).partition(":")
    if vendor not in PROVIDERS or not isinstance(node.get("config"), dict):
        return node
    config = dict(node["config"])
    owner = _BY_ADDRESS.get(str(config.get("apiBaseUrl")).rstrip("/"))
    if owner and vendor in (owner, "openai"):  # openai: is also promptfoo's client for any compatible address
        vendor = owner
        del config["apiBaseUrl"]
    from_env = _KEY_FROM_ENV.fullmatch(str(config.get("apiKey")))
    for key, variable in (("apiKeyEnvar", config.get("apiKeyEnvar")), ("apiKey", from_env and from_env[1])):
        if variable in PROVIDERS[vendor].key_variables:
            del config[key]
    return node | {"id": vendor + colon + name, "config": config}
