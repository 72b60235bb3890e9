"""Providers that are programs and not models, as plain data for `evals/guest/promptfoo/`.

No model may take the place of one. A config cannot show what a program adds to its prompt, so the score
could be that of a bare model, and would not move when the application broke.
"""

import re
from pathlib import PurePath
from typing import Any

from evals.suitefiles.promptfoo.code import language_of, require_code
from evals.suitefiles.promptfoo.files import Folder, is_code, is_reference
from evals.suitefiles.promptfoo.javascript import typed
from sable.reading.faults import quoted

ECHO, HTTP, EXEC = "echo", "http", "exec"

_AGENT = re.compile(
    r"(browser|mcp|a2a|sequence|opencode|promptfoo|bedrock-agent)\b.*"
    r"|\w+:(assistant|agents?|chatkit|codex|claude-agent|claude-code|foundry-agent|kb)(-sdk|-app-server)?(:.*)?"
)
_PROGRAMS = {
    "code": re.compile(r"(file|python|exec|golang|ruby|package):.*", re.DOTALL),
    "an HTTP service": re.compile(r"(https?|wss?|websocket|webhook|n8n)(:.*)?", re.DOTALL),
    "an agent": _AGENT,
    "a stand-in that repeats the prompt": re.compile(ECHO),
}
_NOT_SENT = ("request", "auth", "signatureAuth", "session", "multipart", "tls", "tools", "tool_choice")


def program_named(provider_id: str) -> str | None:
    """What a provider that is no plain model is. Its address or command may hold a key, so is left out."""
    for what, pattern in _PROGRAMS.items():
        if pattern.fullmatch(provider_id) or (what == "code" and is_code(provider_id)):
            scheme = re.split(r"[^\w-]", provider_id)[0]
            name = (
                provider_id if is_code(provider_id) and " " not in provider_id and what == "code" else scheme
            )
            return f"the provider {quoted(name)} is {what}"
    return None


def application_of(provider_id: str, config: Any, folder: Folder) -> dict[str, Any]:
    """Raises ValueError with the cause. `{{ env.NAME }}` stays as it is, until the provider is called."""
    scheme, program = provider_id.partition(":")[0], program_named(provider_id)
    kind = {"https": HTTP, **{name: name for name in (HTTP, EXEC, ECHO)}}.get(scheme)
    if not (kind := kind or (language_of(provider_id) if scheme != "package" else None)):
        raise ValueError(
            f"{program} that Sable cannot run; call it from a function, and name that as --target"
        )
    if kind != ECHO:
        require_code(str(program))
    config = folder.loaded(config) if is_reference(config) else config
    if not isinstance(config := typed(config) or {}, dict):
        raise ValueError("its config must be a mapping of settings")
    if kind == HTTP:
        config = _service({"url": provider_id} | config, folder)
    elif kind not in (ECHO, EXEC):
        folder.function(provider_id, "call_api")
        config = typed(folder.with_files(config)) if kind == "python" else config
    return {"kind": kind, "id": provider_id, "config": config}


def name_of(application: dict[str, Any], label: str) -> str:
    """It is stored where a model's is. So it starts with its kind, and has no query, password or argument."""
    kind, place = application["kind"], application["id"].partition(":")[2] or application["id"]
    if kind == HTTP:
        place = re.sub(r"^\w+://|[^/]*@|[?#].*", "", str(application["config"]["url"]))
    elif kind == EXEC:
        first, *rest = place.split() or [""]
        place = PurePath(next(filter(language_of, rest[:2]), first)).name
    words = re.sub(r"[^\w.:/-]+", "-", label or place, flags=re.ASCII).strip("-./")
    return kind if words in ("", kind) else f"{kind}:{words}"[:76]


def _service(config: dict[str, Any], folder: Folder) -> dict[str, Any]:
    auth = config.get("auth")
    if (
        isinstance(auth, dict)
        and auth.get("type") == "bearer"
        and isinstance(config.get("headers", {}), dict)
    ):
        config["headers"] = config.get("headers", {}) | {"authorization": f"Bearer {auth.get('token')}"}
        del config["auth"]
    for key in filter(config.get, _NOT_SENT):
        raise ValueError(f"its {key} is not supported; write the request as url, method, headers and body")
    if not all(isinstance(config.get(key) or {}, dict) for key in ("headers", "queryParams")):
        raise ValueError("its headers and queryParams must be mappings")
    if not config.get("body") and config.get("method") != "GET":
        raise ValueError("needs a body, or method: GET")
    for key in filter(config.get, ("transformRequest", "transformResponse", "responseParser")):
        folder.code(config[key])
    return config | {"body": typed(folder.with_files(config.get("body")))}
