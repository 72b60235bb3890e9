"""Providers that are programs and not models, and when a model may take the place of one.

An application that keeps its prompt or its documents to itself cannot be replaced: the score would be that of
a bare model, and would not move when the application broke.
"""

import re
from typing import Any

from evals.suitefiles.promptfoo.files import is_code
from evals.suitefiles.promptfoo.javascript import texts_in
from sable.reading.faults import quoted

ADVICE = "to test its prompt on a model, write the whole prompt under prompts, and remove this provider"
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
_PLUMBING = (
    "method",
    "model",
    "role",
    "stream",
    "transform_response",
    "response_parser",
    "python_executable",
)
_THE_PROMPT = re.compile(r"\s*\{\{\s*prompt\s*(\|\s*(dump|safe)\s*)*\}\}\s*")
_SYSTEM_TURN = re.compile(r"""role["']?\s*+:\s*+["']?(system|developer)\b""")
_NO_WORDING = re.compile(r'\{[{%#][^{}]*+\}|"(?:role|user|content)"')
_FEWEST_WORDS = 10  # fewer are a label for the question, as in "Answer this question: {{q}}"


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


def adds_to_the_prompt(provider_id: str, config: dict[str, Any]) -> bool:
    """Whether a program has tools, or is given anything but the prompt, which a model would then lack."""
    return bool(_AGENT.fullmatch(provider_id)) or not _is_only_the_prompt(config)


def _is_only_the_prompt(node: Any) -> bool:
    if isinstance(node, dict):
        return all(key in _PLUMBING or _is_only_the_prompt(value) for key, value in node.items())
    if isinstance(node, list):
        return all(map(_is_only_the_prompt, node))
    return bool(_THE_PROMPT.fullmatch(str(node)))


def has_instructions(wording: list[Any]) -> bool:
    """`wording` is a prompt, and the default variables that it uses."""
    written = " ".join(texts_in(wording))
    words = re.findall(r"\w+", _NO_WORDING.sub(" ", written))
    return bool(_SYSTEM_TURN.search(written)) or len(words) >= _FEWEST_WORDS
