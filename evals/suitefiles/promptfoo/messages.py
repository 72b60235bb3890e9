"""Turns a prompt and a test's variables into what is sent: one text, or the turns of a conversation."""

import re
from collections.abc import Mapping
from typing import Any

from evals.suitefiles.promptfoo.report import ConfigReport
from evals.suitefiles.promptfoo.templates import Renderer
from evals.suitefiles.promptfoo.variables import for_text_prompt, has_open_tag
from sable.errors import InvalidInput
from sable.reading.documents import parse_json, parse_yaml
from sable.reading.faults import Trail

_JSON_CHAT = re.compile(r'\s*+\[\s*+\{\s*+"(?:role|content)"\s*+:')
_CHAT_KEY = re.compile(r'"(?:role|contents?|messages|system|user|prompt)"\s*+:')
_A_CHAT = '[{"role": "user", "content": "…"}]'


class PromptTemplate:
    """Raises ValueError with the cause, as `asked` does."""

    def __init__(self, source: str, trail: Trail, renderer: Renderer, report: ConfigReport) -> None:
        self._source, self._renderer = source, renderer
        self._chat = _json_in(source)
        if self._chat is not None and not _is_chat(self._chat):
            if _CHAT_KEY.search(source):
                raise ValueError(f"a chat prompt must be a list of messages, as in {_A_CHAT}")
            report.warn(trail, "is JSON but no list of messages, so it is sent as text, with nothing escaped")
            self._chat = None
        self._is_literal = self._chat is None and has_open_tag(source)
        if self._is_literal:
            report.warn(trail, "has a line that ends inside a tag, so nothing is filled in, as in promptfoo")
        elif self._chat is None:
            renderer.names_in(source)  # so that a fault of the template is reported once, and at the prompt

    def asked(self, variables: Mapping[str, Any], trail: Trail) -> dict[str, Any]:
        """`input` or `messages`, as a case has them."""
        if self._chat is not None:
            return {"messages": self._filled(self._chat, variables, trail)}
        if self._is_literal:
            return _text_or_turns(self._source)
        rendered = for_text_prompt(self._source, variables, self._renderer, trail)
        return _text_or_turns(self._renderer.render(self._source, rendered, trail))

    def _filled(self, node: Any, variables: Mapping[str, Any], trail: Trail) -> Any:
        """Each string is filled in by itself, so no variable can break out of its turn."""
        if isinstance(node, dict):
            return {key: self._filled(value, variables, trail) for key, value in node.items()}
        if isinstance(node, list):
            return [self._filled(item, variables, trail) for item in node]
        return self._renderer.render(node, variables, trail) if type(node) is str else node


def _text_or_turns(content: str) -> dict[str, Any]:
    try:
        if content.lstrip().startswith("- role:"):
            return {"messages": parse_yaml(content, is_inner=True)}
        if _JSON_CHAT.match(content):
            return {"messages": parse_json(content)}
    except InvalidInput as error:
        advice = "write a variable as {{ name | dump }}, with no quotes around it"
        raise ValueError(f"once filled in, the chat prompt is {error.faults[0].cause}; {advice}") from None
    return {"messages": turns} if _is_chat(turns := _json_in(content)) else {"input": content}


def _json_in(content: str) -> Any:
    try:
        return (
            parse_json(content) if content.lstrip().startswith(("[", "{")) and content[:2] != "{{" else None
        )
    except InvalidInput:
        return None


def _is_chat(document: Any) -> bool:
    return isinstance(document, list) and any(isinstance(turn, dict) and "role" in turn for turn in document)
