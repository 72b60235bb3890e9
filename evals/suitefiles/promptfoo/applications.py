"""Providers that are programs and not models.

No model may take the place of one. A config cannot show what a program adds to its prompt, so the score
could be that of a bare model, and would not move when the application broke.
"""

import re

from evals.suitefiles.promptfoo.files import is_code
from sable.reading.faults import quoted

ADVICE = "to test a bare model, remove this provider, and write the application's whole prompt under prompts"
ECHO = "echo"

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


def program_named(provider_id: str) -> str | None:
    """What a provider that is no plain model is. Its address or command may hold a key, so is left out."""
    for what, pattern in _PROGRAMS.items():
        if pattern.fullmatch(provider_id) or (what == "code" and is_code(provider_id)):
            scheme = re.split(r"[^\w-]", provider_id)[0]
            name = (
                provider_id if is_code(provider_id) and " " not in provider_id and what == "code" else scheme
            )
            return f"the provider {quoted(name)} is {what}, which Sable does not run"
    return None
