"""A config's tests: its own, those of its files and those of its scenarios."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from evals.suitefiles.json_rows import JSON_LINES_EXTENSIONS, json_records
from evals.suitefiles.promptfoo.checks import Check, CheckReader, amount
from evals.suitefiles.promptfoo.code import language_of
from evals.suitefiles.promptfoo.files import (
    DOCUMENT_EXTENSIONS,
    SCHEME,
    Folder,
    dereferenced,
    extension_of,
)
from evals.suitefiles.promptfoo.javascript import typed
from evals.suitefiles.promptfoo.keys import entries, is_refused_key, one_or_many, promptfoo_fields
from evals.suitefiles.promptfoo.report import ConfigReport, Placed, place_of
from evals.suitefiles.promptfoo.tables import table_entries
from evals.suitefiles.promptfoo.variables import variable
from evals.suitefiles.tables import TABLE_EXTENSIONS
from evals.suitefiles.tasks import REFUSED
from sable.errors import InvalidInput
from sable.limits import MAX_TASKS
from sable.reading.bounds import TOO_MANY_TASKS
from sable.reading.faults import Report, Trail, label, quoted
from sable.reading.fields import Fields, is_given, kind_of, text, without
from sable.reading.places import Position, position_of
from sable.reading.terms import current_terms

_KEYS = (
    *("vars", "assert", "options", "threshold", "providerOutput"),
    *("description", "metadata", "tags", "prompts", "provider", "providers"),
)
_SWITCHES = ("disableVarExpansion", "disableDefaultAsserts")
_TRANSFORMS = ("postprocess", "transform")  # its older name first, so that the newer one stands
_OWN_OPTIONS = ("prefix", "suffix", "provider", "transformVars", *_SWITCHES, *_TRANSFORMS)
_WITHOUT_EFFECT = ("runSerially", "disableConversationVar", "cache", "timeout", "timeoutMs", "maxConcurrency")
_TAG_KEYS = ("category", "categories", "tag", "tags", "topic", "subject", "difficulty")
_EXTENSIONS = (*DOCUMENT_EXTENSIONS, *JSON_LINES_EXTENSIONS, *TABLE_EXTENSIONS)


@dataclass(frozen=True, slots=True)
class Test:
    trail: Trail
    variables: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # those that shape the prompt and the checks
    settings: dict[str, Any] = field(default_factory=dict)  # the other options, which go to the provider
    threshold: float | None = None
    prompts: list[str] | None = None  # None for all
    tags: tuple[str, ...] = ()
    is_refused: bool = False
    output: Any = None  # its providerOutput
    notes: dict[str, Any] = field(default_factory=dict)  # its description and metadata, which code may read

    def over(self, base: "Test") -> "Test":
        metadata = base.notes.get("metadata", {}) | self.notes.get("metadata", {})
        return replace(
            self,
            variables=base.variables | self.variables,
            checks=base.checks + self.checks,
            options=base.options | self.options,
            settings=base.settings | self.settings,
            threshold=base.threshold if self.threshold is None else self.threshold,
            prompts=base.prompts if self.prompts is None else self.prompts,
            tags=base.tags + self.tags,
            is_refused=base.is_refused or self.is_refused,
            output=base.output if self.output is None else self.output,
            notes=base.notes | self.notes | {"metadata": metadata},
        )


class TestReader:
    def __init__(self, folder: Folder, report: ConfigReport) -> None:
        self.provider_choices: list[Trail] = []  # of the tests that name providers of their own
        self._checks = CheckReader(folder, report)
        self.graders = self._checks.graders
        self._folder, self._report = folder, report
        self._is_default = False

    def default(self, config: Fields) -> Test:
        self._is_default = True
        found = list(self._tests(one_or_many(config, "defaultTest"), ()))
        self._is_default = False
        if len(found) > 1:
            config.refuse("defaultTest", "expected one mapping, found a list")
        return found[0] if found else Test(("defaultTest",))

    def tests(self, config: Fields, words: Collection[str]) -> list[Test]:
        """`words` are those of the prompts, by which a table's header is known."""
        tests = list(self._tests(one_or_many(config, "tests"), words))
        for trail, node, _ in self._nodes(one_or_many(config, "scenarios"), words):
            scenario = promptfoo_fields(self._report, trail, node, ("config", "tests"))
            own = list(self._tests(one_or_many(scenario, "tests"), words)) or [Test(trail)]
            if scenario.is_mapping and not scenario.has("config"):
                scenario.refuse("config", "is required: a list of the variables that its tests run with")
            for base in self._tests(one_or_many(scenario, "config"), words):
                for test in own:
                    position = (*self._report.position(test.trail), *self._report.position(base.trail))
                    place = Placed(f"{place_of(test.trail)}, with {place_of(base.trail)}", position)
                    self._report.spend(0, len(base.variables) + len(base.checks) + len(test.variables))
                    tests.append(replace(test.over(base), trail=(place,)))
                _check_count(len(tests))
        return tests

    def _tests(self, listed: list[tuple[Trail, Any]], words: Collection[str]) -> Iterator[Test]:
        for count, (trail, node, file) in enumerate(self._nodes(listed, words), 1):
            _check_count(count)
            yield Test(trail, is_refused=True) if node is REFUSED else self._test(trail, node, file, words)

    def _nodes(
        self, listed: list[tuple[Trail, Any]], words: Collection[str]
    ) -> Iterator[tuple[Trail, Any, str]]:
        """Each with the name of the file that it stands in, if that is not the config."""
        for trail, entry in listed:
            reference = entry.get("path") if isinstance(entry, dict) else entry
            if not (isinstance(reference, str) and is_given(reference)):
                yield trail, entry, ""
                continue
            try:
                if "://" in reference.removeprefix(SCHEME):
                    raise ValueError("tests are not fetched; save them as a CSV file beside the config")
                for index, name in enumerate(self._folder.matches(reference)):
                    start = (*self._report.position(trail), index)
                    config = typed(entry.get("config")) if isinstance(entry, dict) else None
                    found = self._nodes_in(name, words, start, config)
                    yield from ((place, node, "" if language_of(name) else name) for place, node in found)
            except ValueError as error:
                self._report.add(trail, str(error))

    def _nodes_in(
        self, name: str, words: Collection[str], start: Position, config: Any
    ) -> list[tuple[Trail, Any]]:
        extension = extension_of(name)
        if language_of(name):
            made = self._folder.run(name, "generate_tests", *[config] * (config is not None))
            return entries((Placed(label(name), start, made),), made)
        if extension not in _EXTENSIONS:
            raise ValueError(f"the file {quoted(name)} must end in one of {', '.join(_EXTENSIONS)}")
        if extension in TABLE_EXTENSIONS:
            return list(table_entries(name, self._folder.data(name), words, self._report, start))
        if extension in DOCUMENT_EXTENSIONS:
            document = self._folder.document(name)
            trail = (Placed(label(name), start, document),)
            return entries(trail, dereferenced(document, trail, self._folder, self._report))
        lines = Report()
        records = list(json_records(self._folder.text(name), lines))
        if lines.count:
            raise ValueError(f"in {label(name)}, {lines.faults[0]}")
        return [
            ((Placed(f"{label(name)}, {place}", (*start, *position_of(place)), record),), record)
            for place, record in records
        ]

    def _test(self, trail: Trail, node: Any, file: str, words: Collection[str]) -> Test:
        faults_before = self._report.count
        fields = promptfoo_fields(self._report, trail, node, _KEYS)
        variables = fields.optional("vars", lambda value: self._variables(value, file), dict[str, Any]())
        if "assert" in variables:
            self._report.add(trail, "has no assertions of its own, because assert is indented under vars")
        for key in node if isinstance(node, dict) else ():
            if key in words and key not in (*variables, *_KEYS, "id", "name"):
                self._report.add((*trail, key), "is skipped by promptfoo here; indent it under vars")
        is_refused = self._report.count > faults_before and ("assert" in variables or not variables)
        self.provider_choices += [(*trail, key) for key in ("provider", "providers") if fields.has(key)]
        options, settings = self._options(fields)
        notes = {key: typed(fields.values[key]) for key in ("description", "metadata") if fields.has(key)}
        if output := typed(fields.values.get("providerOutput")):
            if current_terms().allows_code is None:
                fields.refuse("providerOutput", "is graded only by `sable eval` with no server; remove it")
            self._report.warn(
                trail, "has a providerOutput, which is graded in place of any provider's answer"
            )
        return Test(
            trail,
            variables,
            self._checks.read(fields, is_in_file=bool(file) and extension_of(file) not in TABLE_EXTENSIONS),
            options,
            settings,
            fields.optional("threshold", amount, None),
            fields.optional("prompts", names, None),
            _tags(fields),
            is_refused,
            output,
            notes if isinstance(notes.get("metadata"), dict) else without(notes, "metadata"),
        )

    def _variables(self, value: Any, file: str) -> dict[str, Any]:
        parts = [value]
        if isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value)):
            paths = [str(PurePath(file).parent / path.removeprefix(SCHEME)) for _, path in entries((), value)]
            found = [name for path in paths for name in self._folder.matches(path)]
            parts = [self._folder.with_files(self._folder.document(name)) for name in found]
        if others := [part for part in parts if not isinstance(part, dict)]:
            raise ValueError(f"expected a mapping of variables, found {kind_of(others[0])}")
        return {name: variable(node) for part in parts for name, node in part.items()}

    def _options(self, test: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
        if not test.has("options"):
            return {}, {}
        trail, node = (*test.trail, "options"), test.values["options"]
        given = node if isinstance(node, dict) else {}
        kept = [key for key in given if not is_refused_key(key) or (key == "repeat" and self._is_default)]
        fields = promptfoo_fields(self._report, trail, node, kept)
        if fields.has("provider"):
            self.graders.append(((*trail, "provider"), given["provider"]))
        options: dict[str, Any] = {
            key: fields.optional(key, text, "") for key in ("prefix", "suffix") if given.get(key)
        }
        for key in filter(fields.has, _TRANSFORMS):
            options["transform"] = fields.optional(key, self._folder.code, None)
        if fields.has("transformVars"):
            options["transformVars"] = fields.optional("transformVars", self._folder.code, None)
        options |= {key: typed(given[key]) for key in _SWITCHES if key in given}
        return options, {key: given[key] for key in kept if key not in (*_OWN_OPTIONS, *_WITHOUT_EFFECT)}


def names(value: object) -> list[str]:
    return [text(item) for _, item in entries((), value)]


def words_in(templates: object) -> set[str]:
    return set(re.findall(r"\w+", " ".join(re.findall(r"\{[{%]([^{}]*+)", str(templates)))))


def _tags(test: Fields) -> tuple[str, ...]:
    metadata = test.values.get("metadata")
    given = [metadata.get(key) for key in _TAG_KEYS] if isinstance(metadata, dict) else []
    values = [item for value in (test.values.get("tags"), *given) for _, item in entries((), value)]
    return tuple(" ".join(value.split()) for value in values if isinstance(value, str) and is_given(value))


def _check_count(count: int) -> None:
    if count > MAX_TASKS:
        raise InvalidInput.at("tests", TOO_MANY_TASKS)
