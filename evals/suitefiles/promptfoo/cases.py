"""Makes each prompt's cases from the tests, and keeps their places for the validator's messages."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from evals.content import OPTIONS, origin_of
from evals.suitefiles.promptfoo.checks import Check, decides, documents_for, have_code
from evals.suitefiles.promptfoo.files import Folder
from evals.suitefiles.promptfoo.javascript import stringified, typed
from evals.suitefiles.promptfoo.misspellings import refuse_misspellings
from evals.suitefiles.promptfoo.prompts import Prompt
from evals.suitefiles.promptfoo.providers import Provider
from evals.suitefiles.promptfoo.rendering import Prompter
from evals.suitefiles.promptfoo.report import ConfigReport, Placed, place_of
from evals.suitefiles.promptfoo.settings import SettingsReader
from evals.suitefiles.promptfoo.templates import Renderer
from evals.suitefiles.promptfoo.tests import Test
from evals.suitefiles.promptfoo.variables import (
    combinations,
    for_code,
    from_functions,
    from_transform,
    prepared,
    usable,
)
from evals.suitefiles.promptfoo.weights import weighed
from evals.suitefiles.tasks import MAX_TAGS, REFUSED
from sable.errors import InvalidInput
from sable.limits import MAX_ASSERTIONS, MAX_NAME_CHARS, MAX_SUITE_TAGS, MAX_TASKS
from sable.reading.bounds import TOO_MANY_TASKS
from sable.reading.faults import Trail, path_of, quoted
from sable.reading.terms import current_terms

_ONLY_HERE = "needs `sable eval` with no server, to score a set's threshold or a check of several parts"


@dataclass(frozen=True, slots=True)
class Case:
    trail: Trail  # of its test
    document: dict[str, Any]
    assertion_trails: list[Trail]
    sets: list[Any]  # this and the next are as a `Task` has them
    for_code: dict[str, Any] | None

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
    providers: list[Provider]
    is_public: bool  # a published suite's hash must not change, so it gets no labels
    _prompter: Prompter = field(init=False)
    _tags: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        shared = self.providers, self.folder, self.renderer, self.report
        self._prompter = Prompter(*shared, self.settings.asks_no_model, self.default.variables)

    def by_prompt(self, prompts: list[Prompt], tests: list[Test]) -> list[list[Case]]:
        if len(self.default.checks) > MAX_ASSERTIONS:
            raise InvalidInput.at(
                "defaultTest.assert", f"more assertions than the limit of {MAX_ASSERTIONS} a task"
            )
        made: list[list[Case]] = [[] for _ in prompts]
        merged = [self._transformed(self._merged(own)) for own in tests]
        known = {name for test in (self.default, *merged) for name in test.variables}
        count, has_code = 0, any("transformVars" in test.options for test in merged)
        for own, test in zip(tests, merged, strict=True):
            chosen = [(p, cases) for p, cases in zip(prompts, made, strict=True) if p.is_among(test.prompts)]
            if not chosen or not all(any(p.is_among([n]) for p in prompts) for n in test.prompts or ()):
                self.report.add((*own.trail, "prompts"), "names no prompt; give a prompt's label or id")
            shared = self._options(own) | self._labels(test)
            is_whole = test.options.get("disableVarExpansion")
            for written in [test.variables] if is_whole else combinations(test.variables, self.folder):
                if (count := count + 1) > MAX_TASKS:
                    raise InvalidInput.at(place_of(test.trail), TOO_MANY_TASKS)
                rest = shared | self._origin(own, test, written)
                made_now = self._cases(test, written, known, [prompt for prompt, _ in chosen])
                for (_, cases), case in zip(chosen, made_now, strict=True):
                    case.document.update(rest)
                    cases.append(case)
                    has_code |= case.for_code is not None
        for name in sorted(self.renderer.names - known) if not self.report.count else ():
            self.report.warn(
                ("tests",), f"none gives the variable {quoted(name)}, which a template looks for"
            )
        if not has_code:  # which may use any variable
            refuse_misspellings(prompts, self.default, tests, known | self.renderer.names, self.report)
        return made

    def _transformed(self, test: Test) -> Test:
        if test.is_refused or not (code := test.options.get("transformVars")):
            return test
        try:
            return replace(test, variables=test.variables | from_transform(test.variables, code, self.folder))
        except ValueError as error:
            self.report.add(test.trail, str(error))
            return replace(test, is_refused=True)

    def _merged(self, own: Test) -> Test:
        test = own.over(self.default)
        if test.options.get("disableDefaultAsserts") is True:
            test = replace(test, checks=own.checks)
        if test.threshold is None:
            return test
        threshold = test.threshold if decides(test.threshold, test.checks) else None
        if threshold is not None and not 0 < threshold <= 1:
            trail, threshold = (self.default if own.threshold is None else own).trail, None
            self.report.add((*trail, "threshold"), "must be above 0 and at most 1, to tell answers apart")
        return replace(test, threshold=threshold)

    def _cases(
        self, test: Test, written: dict[str, Any], known: set[str], prompts: list[Prompt]
    ) -> Iterator[Case]:
        """One for each prompt."""
        runs_code = "transform" in test.options or any(prompt.is_function for prompt in prompts)
        try:
            runs_code |= have_code(test.checks) or any(p.application or p.transform for p in self.providers)
            written = from_functions(written, [prompt.source for prompt in prompts], self.folder)
            ready = prepared(written, known, self.folder, self.report)
            given = for_code(written, ready, self.folder) if runs_code else usable(ready)
        except ValueError as error:
            self.report.add(test.trail, str(error))
            test, ready, given = replace(test, is_refused=True), {}, {}
        made = [(check, self._documents(check, test, ready)) for check in test.checks if not test.is_refused]
        assertions, sets = weighed(made, test.threshold)
        checks = [check for check, documents in made for _ in documents]
        rest: dict[str, Any] = {"assertions": [REFUSED] if test.is_refused else assertions}
        rest |= {"threshold": test.threshold} if test.threshold else {}
        if current_terms().allows_code is not None:
            output = test.output if isinstance(test.output, str) else stringified(test.output)
            rest |= {"vars": given} | ({"output": output} if test.output else {})
        elif sets:
            self.report.add(test.trail, _ONLY_HERE)
        for prompt in prompts:
            self.report.spend(0, len(assertions))
            rendered, asked = self._prompter.asked(prompt, test, written, ready, known)
            trails = [check.trail for check in checks] or [test.trail]
            yield Case(
                test.trail,
                asked | rest,
                trails,
                sets,
                _for_code(test, checks, prompt, rendered) if runs_code else None,
            )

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

    def _documents(self, check: Check, test: Test, variables: dict[str, Any]) -> list[Any]:
        try:
            return documents_for(check, variables, self.renderer)
        except ValueError as error:
            is_shared = check.trail[: len(test.trail)] != test.trail and len(check.trail) > 1
            position = (*self.report.position(check.trail), *self.report.position(test.trail))
            place = Placed(f"{place_of(check.trail)}, for {place_of(test.trail)}", position)
            self.report.add((place,) if is_shared else check.trail, str(error))
            return [REFUSED]


def _for_code(test: Test, checks: list[Check], prompt: Prompt, rendered: str) -> dict[str, Any]:
    label = next(iter(prompt.known_as), "")
    return {
        "prompt": rendered,
        "template": {"raw": prompt.source, "label": label, "config": typed(prompt.config)},
        "test": test.notes | {"options": typed(test.settings) | test.options},
        "output": test.output,
        "checks": [{} if check.is_code else check.options for check in checks],
    }
