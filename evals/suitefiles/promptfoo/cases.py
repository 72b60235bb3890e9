"""Makes each prompt's cases from the tests, and keeps their places for the validator's messages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evals.content import OPTIONS, origin_of
from evals.suitefiles.promptfoo.checks import check_threshold, documents_for
from evals.suitefiles.promptfoo.files import Folder
from evals.suitefiles.promptfoo.javascript import stringified, typed
from evals.suitefiles.promptfoo.misspellings import refuse_misspellings
from evals.suitefiles.promptfoo.prompts import Prompt
from evals.suitefiles.promptfoo.report import ConfigReport, Placed, place_of
from evals.suitefiles.promptfoo.settings import SettingsReader
from evals.suitefiles.promptfoo.templates import Renderer
from evals.suitefiles.promptfoo.tests import Test
from evals.suitefiles.promptfoo.variables import combinations, for_text_prompt, has_open_tag, prepared
from evals.suitefiles.tasks import MAX_TAGS, REFUSED
from sable.errors import InvalidInput
from sable.limits import MAX_ASSERTIONS, MAX_NAME_CHARS, MAX_SUITE_TAGS, MAX_TASKS
from sable.reading.bounds import TOO_MANY_TASKS
from sable.reading.documents import parse_json, parse_yaml
from sable.reading.faults import Trail, path_of, quoted

_JSON_CHAT = re.compile(r'\s*+\[\s*+\{\s*+"(?:role|content)"\s*+:')
_CHAT_KEY = re.compile(r'"(?:role|contents?|messages|system|user|prompt)"\s*+:')
_TAG_ENDS = (("{{", "}}"), ("{%", "%}"), ("{#", "#}"))
_A_CHAT = '[{"role": "user", "content": "…"}]'


class PromptTemplate:
    """Turns a prompt and a test's variables into a text or turns. Raises ValueError with the cause."""

    def __init__(self, source: str, renderer: Renderer) -> None:
        self._source, self._renderer = source, renderer
        self._json = _json_in(source)
        if self._json is not None and not _is_chat(self._json) and _CHAT_KEY.search(source):
            raise ValueError(f"a chat prompt must be a list of messages, as in {_A_CHAT}")
        self._is_literal = self._json is None and has_open_tag(source)
        if self._is_literal and any(end in source.partition(start)[2] for start, end in _TAG_ENDS):
            raise ValueError(
                "has a line that ends inside a tag, so promptfoo would fill in nothing; keep each tag on "
                "one line, and put other braces between {% raw %} and {% endraw %}"
            )
        if self._json is None and not self._is_literal:
            renderer.names_in(source)  # so that a fault of the template is reported once, and at the prompt

    def asked(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """`input` or `messages`, as a case has them."""
        if self._json is not None:
            filled = self._filled(self._json, variables)
            return {"messages": filled} if _is_chat(filled) else {"input": stringified(typed(filled), 2)}
        if self._is_literal:
            return _text_or_turns(self._source)
        rendered = for_text_prompt(self._source, variables, self._renderer)
        return _text_or_turns(self._renderer.render(self._source, rendered))

    def _filled(self, node: Any, variables: Mapping[str, Any]) -> Any:
        """Each string is filled in by itself, so no variable can break out of its turn."""
        if isinstance(node, dict):
            return {key: self._filled(value, variables) for key, value in node.items()}
        if isinstance(node, list):
            return [self._filled(item, variables) for item in node]
        return self._renderer.render(node, variables) if type(node) is str else node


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


@dataclass(frozen=True, slots=True)
class Case:
    trail: Trail  # of its test
    document: dict[str, Any]
    assertion_trails: list[Trail]

    def source(self, trail: Trail) -> Trail:
        """What in the config gave the part of `document` that `trail` leads to."""
        match trail:
            case ("assertions", int(index), *_):
                return self.assertion_trails[index]
        return self.trail

    def place(self, trail: Trail) -> str:
        match trail:
            case ("messages", _, *_):
                return f"{place_of(self.trail)}, in the prompt's {path_of(trail)}"
        return place_of(self.source(trail))


@dataclass(slots=True)
class CaseMaker:
    default: Test
    folder: Folder
    renderer: Renderer
    settings: SettingsReader
    report: ConfigReport
    is_public: bool  # a published suite's hash must not change, so it gets no labels
    _templates: dict[tuple[Trail, str], PromptTemplate | None] = field(default_factory=dict)
    _tags: set[str] = field(default_factory=set)

    def by_prompt(self, prompts: list[Prompt], tests: list[Test]) -> list[list[Case]]:
        if len(self.default.checks) > MAX_ASSERTIONS:
            raise InvalidInput.at(
                "defaultTest.assert", f"more assertions than the limit of {MAX_ASSERTIONS} a task"
            )
        made: list[list[Case]] = [[] for _ in prompts]
        known = {name for test in (self.default, *tests) for name in test.variables}
        count = 0
        for own in tests:
            test = self._merged(own)
            chosen = [(p, cases) for p, cases in zip(prompts, made, strict=True) if p.is_among(test.prompts)]
            if not chosen or not all(any(p.is_among([n]) for p in prompts) for n in test.prompts or ()):
                self.report.add((*own.trail, "prompts"), "names no prompt; give a prompt's label or id")
            shared = self._options(own) | self._labels(test)
            is_whole = test.options.get("disableVarExpansion")
            for written in [test.variables] if is_whole else combinations(test.variables, self.folder):
                if (count := count + 1) > MAX_TASKS:
                    raise InvalidInput.at(place_of(test.trail), TOO_MANY_TASKS)
                variables = prepared(written, known, self.folder, self.report)
                assertions, trails = self._assertions(test, variables)
                rest = {"assertions": assertions} | shared | self._origin(own, test, written)
                for prompt, cases in chosen:
                    self.report.spend(0, len(assertions))
                    cases.append(Case(test.trail, self._asked(prompt, test, variables) | rest, trails))
        for name in sorted(self.renderer.names - known) if not self.report.count else ():
            self.report.warn(
                ("tests",), f"none gives the variable {quoted(name)}, which a template looks for"
            )
        refuse_misspellings(prompts, self.default, tests, known | self.renderer.names, self.report)
        return made

    def _merged(self, own: Test) -> Test:
        test = own.over(self.default)
        if test.options.get("disableDefaultAsserts") is True:
            test = replace(test, checks=own.checks)
        check_threshold(
            test.threshold, test.checks, (self.default if own.threshold is None else own).trail, self.report
        )
        return test

    def _options(self, own: Test) -> dict[str, Any]:
        if not own.settings:
            return {}
        settings = self.settings.read((*own.trail, "options"), own.settings)
        for name in sorted(settings.keys() - OPTIONS):
            cause = "cannot differ between tests; move it to defaultTest.options, or to a provider's config"
            self.report.add(settings[name].trail, cause)
        return {name: settings[name].value for name in OPTIONS if name in settings}

    def _labels(self, test: Test) -> dict[str, Any]:
        tags: list[str] = []
        for tag in () if self.is_public else dict.fromkeys(test.tags):
            has_room = len(tags) < MAX_TAGS and (tag in self._tags or len(self._tags) < MAX_SUITE_TAGS)
            if has_room and 0 < len(tag) <= MAX_NAME_CHARS and tag.isprintable():
                tags.append(tag)
                self._tags.add(tag)
            elif tag:
                self.report.warn(test.trail, "has metadata that is too much for tags, so some gets no score")
        return {"tags": tags} if tags else {}

    def _origin(self, own: Test, test: Test, written: dict[str, Any]) -> dict[str, str]:
        """A default variable may hold the prompt's wording, so it counts only if it multiplies the test."""
        if self.is_public:
            return {}
        multiplied = (k for k, v in written.items() if v is not test.variables[k] and v != test.variables[k])
        telling = {name: written[name] for name in (*own.variables, *multiplied)}
        self.report.spend_on_scanning(len(str(telling)))
        return {"origin": origin_of(telling)}

    def _assertions(self, test: Test, variables: dict[str, Any]) -> tuple[list[Any], list[Trail]]:
        if test.is_refused:
            return [REFUSED], [test.trail]
        documents, trails = [], []
        for check in test.checks:
            try:
                made = documents_for(check, variables, self.renderer)
            except ValueError as error:
                is_shared = check.trail[: len(test.trail)] != test.trail and len(check.trail) > 1
                position = (*self.report.position(check.trail), *self.report.position(test.trail))
                place = Placed(f"{place_of(check.trail)}, for {place_of(test.trail)}", position)
                self.report.add((place,) if is_shared else check.trail, str(error))
                made = [REFUSED]
            documents += made
            trails += [check.trail] * len(made)
        return documents, trails

    def _asked(self, prompt: Prompt, test: Test, variables: dict[str, Any]) -> dict[str, Any]:
        template = self._template(prompt, test)
        try:
            if template and not test.is_refused:
                return template.asked(variables)
        except ValueError as error:
            self.report.add(test.trail, str(error))
        return {"input": REFUSED}

    def _template(self, prompt: Prompt, test: Test) -> PromptTemplate | None:
        if prompt.source is None:
            return None
        key = prompt.trail, test.options.get("prefix", "") + prompt.source + test.options.get("suffix", "")
        if key not in self._templates:
            self.report.spend(len(key[1]))
            try:
                self._templates[key] = PromptTemplate(key[1], self.renderer)
            except ValueError as error:
                self.report.add(prompt.trail, str(error))
                self._templates[key] = None
        return self._templates[key]
