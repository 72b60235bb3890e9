"""Reads a promptfoo config: one prompt template, filled in once for each test."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evals.content import SuiteDraft
from evals.suitefiles.cases import Cases, PlacedAssertion
from evals.suitefiles.promptfoo_files import read_beside, table_tests
from evals.suitefiles.promptfoo_keys import one_or_many, promptfoo_child, promptfoo_fields, provider_settings
from evals.suitefiles.shorthand import type_named
from evals.suitefiles.suite import OPTION_KEYS, Kind
from evals.suitefiles.tables import Written, documents_of
from evals.suitefiles.tasks import REFUSED
from evals.suitefiles.templates import Template
from sable.errors import InvalidInput
from sable.limits import MAX_ASSERTIONS
from sable.reading.faults import Report, Trail, path_of
from sable.reading.fields import Fields, is_given, kind_of, size_bytes, text

_OWN_KEYS = ("prompts", "tests", "defaultTest", "providers")
_RUN_OPTIONS = ("evaluateOptions", "commandLineOptions")
_CONFIG_KEYS = ("description", *_OWN_KEYS, *_RUN_OPTIONS, *OPTION_KEYS)
_TEST_KEYS = ("vars", "assert", "options")
_PROMPT_FILE = re.compile(r"exec:.*|[\w./*-]+\.(txt|md|j2|jsonl?|ya?ml|csv|[cm]?js|ts|py)(:\w+)?")
_CHAT_MESSAGES = re.compile(r'\s*(\[\s*\{\s*"(role|content)"\s*:|- role:)')


@dataclass(frozen=True, slots=True)
class _Test:
    place: str
    variables: dict[str, Any]
    assertions: list[Written]


def is_promptfoo(document: object) -> bool:
    if not isinstance(document, dict) or "cases" in document or "tasks" in document:
        return False
    return any(key in document for key in _OWN_KEYS)


def read_promptfoo(document: dict[str, Any], kind: Kind, folder: Path | None, *, own_providers: bool = False) -> SuiteDraft:
    cases = Cases()
    config = promptfoo_fields(cases.report, (), document, _CONFIG_KEYS)
    options = _options(config, cases)
    prompt = _prompt(config)
    default = _test(promptfoo_child(config, "defaultTest", _TEST_KEYS))
    if len(default.assertions) > MAX_ASSERTIONS:
        raise InvalidInput.at(
            "defaultTest.assert", f"more assertions than the limit of {MAX_ASSERTIONS} a task"
        )
    used = _variables_in([prompt, *(written.value for written in default.assertions)])
    for test in _tests(config, folder, used):
        _add_case(cases, prompt, default, test)
    return cases.draft(kind, options)


def _options(config: Fields, cases: Cases) -> dict[str, Any]:
    options = {key: config.values[key] for key in OPTION_KEYS if key in config.values}
    cases.option_places["cases"] = "tests"
    if not config.has("name") and (name := " ".join(config.optional("description", text, "").split())):
        options["name"] = name
        cases.option_places["name"] = "description"
    for key, (trail, value) in provider_settings(config).items():
        options[key] = value
        cases.option_places[key] = path_of(trail)
    for key in _RUN_OPTIONS:
        promptfoo_child(config, key, ())
    return options


def _prompt(config: Fields) -> Template | None:
    prompts = one_or_many(config, "prompts")
    if len(prompts) != 1:
        config.refuse("prompts", f"a promptfoo config needs exactly one prompt here, and has {len(prompts)}")
        return None
    trail, prompt = prompts[0]
    if isinstance(prompt, dict):
        prompt = promptfoo_fields(config.report, trail, prompt, ("raw",)).required("raw", text, None)
    try:
        return None if prompt is None else _prompt_template(text(prompt))
    except ValueError as error:
        config.report.add(trail, str(error))
        return None


def _prompt_template(prompt: str) -> Template:
    if _PROMPT_FILE.fullmatch(prompt):
        raise ValueError("a prompt cannot come from a file; write its text here")
    if _CHAT_MESSAGES.match(prompt):
        raise ValueError("a list of chat messages is not supported; write the user's text, and set system")
    return Template.parse(prompt)


def _tests(config: Fields, folder: Path | None, used: set[str]) -> Iterator[_Test]:
    for trail, entry in one_or_many(config, "tests"):
        if not isinstance(entry, str) or not is_given(entry):
            yield _test(promptfoo_fields(config.report, trail, entry, _TEST_KEYS))
            continue
        try:
            name, data = read_beside(entry, folder)
        except (ValueError, InvalidInput) as error:
            config.report.add(trail, str(error))
            continue
        for record in table_tests(name, data, used, config.report):
            yield _Test(
                record.place, record.texts, [_parsed(item, config.report) for item in record.assertions]
            )


def _test(fields: Fields) -> _Test:
    promptfoo_child(fields, "options", ())
    variables: dict[str, Any] = fields.optional("vars", _variables, {})
    for name, value in variables.items():
        if name == "assert":
            fields.report.add(
                fields.trail, "has no assertions of its own, because assert is indented under vars"
            )
        elif isinstance(value, list):
            cause = "a list of values is not supported; write one test for each"
            fields.report.add((*fields.trail, "vars", name), cause)
    nodes = enumerate(fields.items("assert"))
    assertions = [_assertion(fields, (*fields.trail, "assert", index), node) for index, node in nodes]
    if "assert" in variables or not fields.is_mapping:
        assertions.append(Written(path_of(fields.trail), None))
    return _Test(path_of(fields.trail), variables, assertions)


def _variables(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a mapping of variables, found {kind_of(value)}")
    return value


def _assertion(test: Fields, trail: Trail, node: object) -> Written:
    fields = promptfoo_fields(test.report, trail, node, ("type", "value"))
    type_name = fields.required("type", lambda name: type_named(text(name)), None)
    return _parsed(Written(path_of(trail), type_name, fields.values.get("value")), test.report)


def _parsed(written: Written, report: Report) -> Written:
    try:
        return Written(written.place, written.type, written.type and _templates(written.value))
    except ValueError as error:
        report.add(written.place, str(error))
        return Written(written.place, None)


def _templates(value: object) -> object:
    if isinstance(value, list):
        return [_templates(item) for item in value]
    return Template.parse(value) if isinstance(value, str) and is_given(value) else value


def _variables_in(value: object) -> set[str]:
    if isinstance(value, list):
        return {name for item in value for name in _variables_in(item)}
    return set(value.variables) if isinstance(value, Template) else set()


def _add_case(cases: Cases, prompt: Template | None, default: _Test, test: _Test) -> None:
    variables = ChainMap(test.variables, default.variables)
    shared = [
        Written(f"{item.place}, for {test.place}", item.type, item.value) for item in default.assertions
    ]
    assertions = [
        placed for written in (*shared, *test.assertions) for placed in _filled_in(written, variables, cases)
    ]
    try:
        content = REFUSED if prompt is None else _render(prompt, variables, test.place, cases)
    except ValueError as error:
        cases.report.add(test.place, str(error))
        content = REFUSED
    cases.add(test.place, test.place, content, assertions)


def _filled_in(written: Written, variables: Mapping[str, object], cases: Cases) -> list[PlacedAssertion]:
    try:
        filled = Written(written.place, written.type, _render(written.value, variables, written.place, cases))
    except ValueError as error:
        cases.report.add(written.place, str(error))
        filled = Written(written.place, None)
    return documents_of(filled, cases)


def _render(value: object, variables: Mapping[str, object], place: str, cases: Cases) -> object:
    if isinstance(value, list):
        cases.count(place, 0, len(value))
        return [_render(item, variables, place, cases) for item in value]
    if not isinstance(value, Template):
        return value
    pieces = []
    for piece in value.pieces(variables):
        cases.count(place, size_bytes(piece), 1)
        pieces.append(piece)
    return "".join(pieces)
