"""The tools, the choice among them and the response format, of a case or of a whole suite."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from django.http import QueryDict

from evals.content import OPTIONS
from evals.pages.asked import ShownTool, choice_text, pretty_json
from evals.pages.forms.rows import JsonText, Row, Rows
from evals.pages.forms.texts import one_line, schema_in, sentence, with_value
from evals.suitefiles.options import TOOL_CHOICES
from sable.errors import Fault
from sable.forms.edits import Part, dropping
from sable.reading.fields import plain_line_ends

_MOST_ROWS = 50  # each has four fields, and Django takes 1,000 in a post
_NAMELESS_TOOL = re.compile(r"tool ([0-9]+) must be written")


class ToolRow(Row):
    def stored_texts(self) -> dict[str, str]:
        tool = ShownTool(self.stored or {"function": {"name": ""}})
        return {"name": one_line(tool.name), "description": tool.description, "parameters": tool.schema}

    def document(self) -> dict[str, Any]:
        function = self.stored.get("function", {})
        for field in filter(self.is_changed, ("name", "description")):
            function = with_value(function, field, self.texts[field].strip() or None)
        if self.is_changed("parameters"):
            try:
                function = with_value(function, "parameters", schema_in(self.texts["parameters"]))
            except ValueError as error:
                self.refuse("parameters", sentence(Fault("schema", str(error))))
        return (self.stored or {"type": "function"}) | {"function": function}


class OptionsForm:
    """`prefix` starts the names of its fields, on a page that has a suite's and a case's."""

    formats = {"text": "Text", "json_object": "Any JSON object", "json_schema": "JSON that fits a schema"}

    def __init__(self, sent: QueryDict, stored: Mapping[str, Any], prefix: str = "") -> None:
        self.prefix, self._stored = prefix, stored
        self.tools = Rows(f"{prefix}tool", ToolRow, stored.get("tools", ()), sent)
        self.json = JsonText(f"{prefix}tools", stored.get("tools"), sent)
        # A case's empty list is not the same as no list: it keeps the suite's tools from being sent.
        self.sends_no_tools = f"{prefix}no-tools" in sent if self.tools.is_sent else stored.get("tools") == []
        self._format = stored.get("response_format", {})
        self._described = self._format.get("json_schema") if self._format.get("type") == "json_schema" else {}
        self._shown = {
            "tool_choice": one_line(choice_text(stored.get("tool_choice"))),
            "response_format": self._format.get("type", ""),
            "response_schema": pretty_json(self._described.get("schema")),
        }
        self.texts = {key: plain_line_ends(sent.get(prefix + key, text)) for key, text in self._shown.items()}
        self.errors: dict[str, list[str]] = {}
        is_too_long = len(self.tools) > _MOST_ROWS and not self.tools.is_sent
        if (self.json.is_wanted or is_too_long) and not self.json.is_used:
            tools = self._tools()
            if not self.has_errors:
                self.json.show(tools)

    @property
    def has_errors(self) -> bool:
        return bool(self.errors) or any(tool.errors for tool in self.tools)

    @property
    def is_open(self) -> bool:
        is_edited = self.json.is_used or self.tools.is_focused or self.has_errors
        return bool(self.tools or self.sends_no_tools or any(self.texts.values()) or is_edited)

    @property
    def choices(self) -> list[str]:
        return [*TOOL_CHOICES, *filter(None, (tool.texts["name"] for tool in self.tools))]

    def parts(self) -> list[Part]:
        """Of a form that shows what is stored."""

        def part(label: str, words: str, state: Callable[[OptionsForm], Any], names: str) -> Part:
            def read(sent: QueryDict) -> Any:
                return [state(OptionsForm(sent, self._stored, self.prefix))]

            return Part(label, words, [state(self)], read, dropping(f"{self.prefix}({names})"))

        tools = ", ".join(tool.texts["name"] for tool in self.tools) or "none"
        choice, kind = self.texts["tool_choice"], self.texts["response_format"]
        return [
            part("The list of tools", tools, OptionsForm._any_tools, "tool|tool-.*|tools|no-tools"),
            part("Tool choice", choice or "not set", lambda form: form.texts["tool_choice"], "tool_choice"),
            part(
                "Response format",
                self.formats.get(kind, "not set"),
                lambda form: [form.texts["response_format"], form.texts["response_schema"]],
                "response_format|response_schema",
            ),
        ]

    def _any_tools(self) -> Any:
        """The same whether they are shown as rows or as JSON."""
        tools = self.document()["tools"]
        try:
            return json.loads(tools or "null") if isinstance(tools, str) else tools
        except (ValueError, RecursionError):
            return tools

    def document(self) -> dict[str, Any]:
        is_chosen_anew = self.texts["tool_choice"] != self._shown["tool_choice"]
        return {
            "tools": self.json.value() if self.json.is_used else self._tools(),
            "tool_choice": self.texts["tool_choice"] if is_chosen_anew else self._stored.get("tool_choice"),
            "response_format": self._response_format() or None,
        }

    def takes(self, fault: Fault) -> bool:
        """Puts the fault beside its field, if that is one of these."""
        key = fault.place.rpartition(".")[2]
        if fault.cause.startswith("tool_choice "):  # found of a whole case, and perhaps of every case
            where = f" ({fault.place})" if fault.place.startswith("case ") else ""
            self.errors.setdefault(
                "tool_choice", [f"The tool choice {fault.cause.partition(' ')[2]}{where}."]
            )
        elif key not in OPTIONS:
            return False
        elif not self.json.is_used and (nameless := _NAMELESS_TOOL.match(fault.cause)):
            self.tools.filled[int(nameless[1]) - 1].refuse("name", "The name is required.")
        else:
            self.errors.setdefault(key, []).append(sentence(fault))
        return True

    def _tools(self) -> list[dict[str, Any]] | None:
        return [tool.document() for tool in self.tools.filled] or ([] if self.sends_no_tools else None)

    def _response_format(self) -> Any:
        kind, schema = self.texts["response_format"], self.texts["response_schema"]
        is_same_kind = kind == self._shown["response_format"]
        if kind != "json_schema":
            return self._format if is_same_kind else kind
        if is_same_kind and schema == self._shown["response_schema"]:
            return self._format
        try:
            if (read := schema_in(schema)) is None:
                raise ValueError("is required")
        except ValueError as error:
            self.errors["response_schema"] = [sentence(Fault("schema", str(error)))]
            return None
        described = (self._described or {"name": "answer"}) | {"schema": read}  # providers want a name
        return (self._format if is_same_kind else {"type": kind}) | {"json_schema": described}
