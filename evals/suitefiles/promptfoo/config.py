"""Puts a config's parts together as a suite's document, and has the validator check that."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from evals.content import SETTING_KEYS, SuiteDraft
from evals.scoring.kinds import RUBRIC
from evals.suitefiles.data.confinement import begin_step, confined
from evals.suitefiles.promptfoo.applications import ECHO, program_named
from evals.suitefiles.promptfoo.calls import has_its_own_form, refuse_checks_of_form
from evals.suitefiles.promptfoo.cases import Case, CaseMaker
from evals.suitefiles.promptfoo.columns import (
    Column,
    as_one,
    columns_of,
    connections_of,
    named_among,
    with_code,
)
from evals.suitefiles.promptfoo.files import Folder, dereferenced
from evals.suitefiles.promptfoo.javascript import typed
from evals.suitefiles.promptfoo.keys import OWN_KEYS, promptfoo_child, promptfoo_fields
from evals.suitefiles.promptfoo.nunjucks import Nunjucks
from evals.suitefiles.promptfoo.prompts import Prompt, read_prompts
from evals.suitefiles.promptfoo.providers import Provider, judge_among, read_providers
from evals.suitefiles.promptfoo.report import ConfigReport, place_of
from evals.suitefiles.promptfoo.settings import Setting, Settings, SettingsReader, agreed, suite_keys
from evals.suitefiles.promptfoo.templates import NeedsEngine, Renderer
from evals.suitefiles.promptfoo.tests import Test, TestReader, words_in
from evals.suitefiles.suite import OPTION_KEYS, Kind, check_suite
from sable.limits import MAX_NAME_CHARS, MAX_VARIANTS
from sable.reading.documents import note_reads, noting_reads
from sable.reading.faults import Trail
from sable.reading.fields import Fields, is_given, text, without
from sable.reading.json_values import structure
from sable.reading.places import Layout, Place
from sable.reading.terms import current_terms

_SABLE_KEYS = tuple(key for key in OPTION_KEYS if key not in ("variants", "threshold"))
_KEYS = (
    "description",
    "env",
    "evaluateOptions",
    "commandLineOptions",
    "redteam",
    "threshold",
    *OWN_KEYS,
    *_SABLE_KEYS,
)
_CHANGES_THE_READING = re.compile(
    r"PROMPTFOO_(DISABLE_(TEMPLATING|VAR_EXPANSION|JSON_AUTOESCAPE|REF_PARSER)|PROMPT_SEPARATOR|CSV_DELIMITER)"
)
_CPU_S = 20  # several times what the largest suite needs


def read_config(
    document: dict[str, Any], kind: Kind, folder: Path | None, models: Sequence[str] | None
) -> SuiteDraft:
    """`models` replace the config's providers, which run if it is empty. With None, a server chooses."""
    if not models and is_given(document.get("model")):  # it replaces the providers, as --model does
        models = None if models is None else [str(document["model"])]
    try:
        # A config that may run code gains nothing from having its templates confined.
        reader = _Reader(kind, folder, models, Nunjucks() if current_terms().allows_code else None)
        with closing(reader.folder.guests):
            return reader.read(document)
    except NeedsEngine:
        draft, paths = confined(_read_with_engine, document, kind, folder, models)
        note_reads(*paths)
        return draft


def _read_with_engine(
    document: dict[str, Any], kind: Kind, folder: Path | None, models: Sequence[str] | None
) -> tuple[SuiteDraft, list[Path]]:
    begin_step("", "the config's templates take too much time or memory", cpu_s=_CPU_S)
    with noting_reads() as paths:
        return _Reader(kind, folder, models, Nunjucks()).read(document), paths


class _Reader:
    """Reads one config, once. Without `engine`, template logic raises NeedsEngine."""

    def __init__(
        self, kind: Kind, folder: Path | None, models: Sequence[str] | None, engine: Nunjucks | None
    ) -> None:
        self._kind, self._models, self._engine = kind, models, engine
        self._own_providers = models is not None and not models
        self._report = ConfigReport(self._locate)
        self.folder = Folder(folder, self._report)
        self._tests = TestReader(self.folder, self._report)
        self._settings = SettingsReader(self.folder, self._report, is_binding=self._own_providers)
        self._places: dict[str, Trail] = {"cases": ("tests",), "variants": ("prompts",)}
        self._cases: list[list[Case]] = []  # by column
        self._has_one_provider = True
        self._has_chat_calls = True

    def read(self, document: dict[str, Any]) -> SuiteDraft:
        self._report.layout = Layout(document)
        config = promptfoo_fields(
            self._report, (), dereferenced(document, (), self.folder, self._report), _KEYS
        )
        self._check_env(config)
        self._check_redteam(config)
        if config.has("threshold"):
            self._report.warn(("threshold",), "has no effect here, as in promptfoo; move it to defaultTest")
        prompts = read_prompts(config, self.folder)
        self._check_count(len(prompts))
        providers = read_providers(config, self.folder, self._settings)
        self._settings.asks_no_model = self._own_providers and all(program_named(p.id) for p in providers)
        default = self._tests.default(config)
        by_prompt = self._cases_by_prompt(config, prompts, default, providers)
        columns = self._columns(config, prompts, default, providers)
        for prompt, cases in zip(prompts, by_prompt, strict=True):
            if not cases and any(by_prompt):
                self._report.warn(prompt.trail, "is left out, since no test is for it")
        columns = [column for column in columns if by_prompt[column.prompt_index]] or columns[:1]
        self._check_count(len(columns))
        self._cases = [by_prompt[column.prompt_index] for column in columns]
        if not (self._cases and self._cases[0]):
            self._report.raise_faults()  # they say why there are no cases
        self._show_calls_as_text(config, columns)
        suite = self._document(config, columns, self._samples(config, default))
        connections = connections_of(columns, self._report)
        connections |= {model: {} for model in self._models or ()}
        judge = self._judge(config, connections)
        draft = check_suite(suite, self._kind, self._report)
        variants = (replace(v, name=column.name) for v, column in zip(draft.variants, columns, strict=False))
        # A setting that is null at the top of the file is not passed on to the validator.
        stated = draft.stated | (config.values.keys() & SETTING_KEYS)
        chosen = {model: connection for model, connection in connections.items() if connection}
        draft = replace(draft, variants=tuple(variants), judge=judge, stated=stated, connections=chosen)
        return with_code(draft, columns, self._cases, self._concurrency(config))

    def _concurrency(self, config: Fields) -> int | None:
        parts = (typed(config.values.get(key)) for key in ("commandLineOptions", "evaluateOptions"))
        limits = (part.get("maxConcurrency") for part in parts if isinstance(part, dict))
        return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)

    def _check_env(self, config: Fields) -> None:
        env = config.values.get("env")
        for name in filter(_CHANGES_THE_READING.fullmatch, env if isinstance(env, dict) else ()):
            self._report.add(("env", name), "is not supported; remove it, and write the config the usual way")

    def _check_redteam(self, config: Fields) -> None:
        if not config.has("redteam"):
            return
        if config.has("tests") or config.has("scenarios"):
            self._report.warn(("redteam",), "no attacks are generated: as in promptfoo eval, only tests run")
        else:
            config.refuse("redteam", "is not supported: Sable generates no attacks, so write them as tests")

    def _check_count(self, count: int) -> None:
        if count > MAX_VARIANTS:
            self._report.add(
                ("prompts",), f"with the providers, that is {count:,} variants; the limit is {MAX_VARIANTS}"
            )
            self._report.raise_faults()

    def _cases_by_prompt(
        self, config: Fields, prompts: list[Prompt], default: Test, providers: list[Provider]
    ) -> list[list[Case]]:
        templates = [*(p.source for p in prompts), *(c.value for c in default.checks), default.variables]
        tests = self._tests.tests(config, words_in(templates))
        if not (config.has("tests") or config.has("scenarios")):
            tests = [Test(("tests",), is_refused=config.has("redteam"))]
        has_prompts = config.values.get("prompts") or self._settings.asks_no_model
        if not (has_prompts or any("prompt" in t.variables or t.output for t in (default, *tests))):
            config.refuse("prompts", "is required: a list of texts, or of file://NAME")
            prompts = [replace(prompt, source=None) for prompt in prompts]
        renderer = Renderer(self._report, self._engine)
        maker = CaseMaker(
            default, self.folder, renderer, self._settings, self._report, providers, self._kind is Kind.ARENA
        )
        return maker.by_prompt(prompts, tests)

    def _columns(
        self, config: Fields, prompts: list[Prompt], default: Test, providers: list[Provider]
    ) -> list[Column]:
        for trail in self._tests.provider_choices:
            self._report.add(trail, "a test cannot choose its provider; move it to a config of its own")
        if config.has("model") and (config.has("providers") or config.has("targets")):
            self._report.warn(("providers",), "are not called, since the top of the file gives model")
        self._has_chat_calls = not all(has_its_own_form(provider.id) for provider in providers)
        if not self._own_providers:
            providers = named_among(providers, self._models or ())
            has_only_targets = current_terms().has_targets and not current_terms().asks_a_model
            for provider in () if has_only_targets else providers:
                self._check_replaceable(provider)
            providers = [as_one(providers, self._report)]
        self._has_one_provider = len(providers) == 1
        for_all = self._settings.read((*default.trail, "options"), without(default.settings, "repeat"))
        overrides = [self._settings.read((*p.trail, "config"), p.config) | for_all for p in prompts]
        for provider in providers:
            if not any(prompt.is_among(provider.prompts) for prompt in prompts):
                config.refuse("providers", "a provider's prompts name none; give a prompt's label or id")
        columns = columns_of(providers, prompts, overrides)
        if self._kind is Kind.ARENA and len(columns) > 1:
            config.refuse(
                "prompts", f"a published suite has one prompt, and this has {len(prompts)}; keep one"
            )
            return columns[:1]
        return columns

    def _check_replaceable(self, provider: Provider) -> None:
        program = program_named(provider.id)
        if provider.id == ECHO:
            self._report.warn(provider.trail, f"{program}, so only the config's prompt is tested")
        elif program:
            cause = (
                "it may add to the prompt, so a model in its place would not test it; run `sable eval` with "
                "--allow-code and no --model; or, to test a bare model, remove this provider and write the "
                "application's whole prompt under prompts"
            )
            self._report.add(provider.trail, f"{program}, and {cause}")

    def _samples(self, config: Fields, default: Test) -> Setting | None:
        evaluate = promptfoo_child(config, "evaluateOptions", ("repeat",))
        command = promptfoo_child(config, "commandLineOptions", ("repeat", "grader"))
        if command.has("grader"):
            self._tests.graders.insert(0, ((*command.trail, "grader"), command.values["grader"]))
        given = [
            ((*default.trail, "options"), default.settings),
            *((f.trail, f.values) for f in (command, evaluate)),
        ]
        repeats = (
            Setting((*trail, "repeat"), node["repeat"])
            for trail, node in given
            if is_given(node.get("repeat"))
        )
        return next(repeats, None)

    def _judge(self, config: Fields, connections: dict[str, Any]) -> str | None:
        checks = (check for cases in self._cases for case in cases for check in case.document["assertions"])
        if not any(isinstance(check, dict) and check["type"] == RUBRIC for check in checks):
            return None
        env, known = config.values.get("env"), None if self._models is None else connections
        return judge_among(self._tests.graders, env, self.folder, self._report, known)

    def _document(self, config: Fields, columns: list[Column], samples: Setting | None) -> dict[str, Any]:
        stated = {key: config.values[key] for key in _SABLE_KEYS if config.has(key)}
        # An empty seal is refused, and a null temperature sends none.
        stated |= {key: config.values[key] for key in config.values.keys() & {"sealed_until", "temperature"}}
        shared = agreed([column.settings for column in columns]) | ({"samples": samples} if samples else {})
        self._places |= {name: setting.trail for name, setting in shared.items() if name not in stated}
        suite = self._name(config) | stated | self._beneath(stated, shared)
        suite["cases"] = [case.document for case in self._cases[0]]
        if self._has_one_provider and columns[0].provider.model:
            suite.setdefault("model", columns[0].provider.model)
        if len(columns) > 1:
            suite["variants"] = [self._variant(index, column, stated) for index, column in enumerate(columns)]
        return suite

    def _variant(self, index: int, column: Column, stated: dict[str, Any]) -> dict[str, Any]:
        # The validator wants a name even where a model has one variant, so the real ones are given after it.
        variant = {"name": f"variant {index + 1}", **self._beneath(stated, column.settings)}
        if not self._has_one_provider:
            variant["model"] = column.provider.model
        if self._cases[index] is not self._cases[0]:
            variant["cases"] = [case.document for case in self._cases[index]]
        return variant

    def _beneath(self, stated: dict[str, Any], settings: Settings) -> dict[str, Any]:
        """The settings' keys, but for those that the top of the file gives in Sable's own words."""
        try:
            parameters = structure(stated.get("parameters")) or {}
        except ValueError:
            parameters = None
        if not isinstance(parameters, dict):
            return {}  # the validator says why
        replaced = [name for name in settings if name in stated or name in parameters]
        for name in replaced:
            self._report.warn(settings[name].trail, f"is not used, since the top of the file gives {name}")
        keys = suite_keys({name: setting for name, setting in settings.items() if name not in replaced})
        return keys | ({"parameters": keys["parameters"] | parameters} if "parameters" in keys else {})

    def _name(self, config: Fields) -> dict[str, str]:
        name = " ".join(config.optional("description", text, "").split())
        if config.has("name") or not name:
            return {}
        self._places["name"] = ("description",)
        return {"name": name if len(name) <= MAX_NAME_CHARS else name[: MAX_NAME_CHARS - 1] + "…"}

    def _show_calls_as_text(self, config: Fields, columns: list[Column]) -> None:
        for column, cases in zip(columns, self._cases, strict=True):
            has_tools = config.has("tools") or "tools" in column.settings
            for case in (case for case in cases if has_tools or "tools" in case.document):
                if not config.has("calls_as_text"):
                    case.document["calls_as_text"] = True
                if not self._has_chat_calls:
                    refuse_checks_of_form(case, self._report)

    def _locate(self, trail: Trail) -> Place:
        match trail:
            case ("variants", int(column), "cases", int(index), *rest):
                return self._place_in(self._cases[column][index], tuple(rest))
            case ("cases", int(index), *rest):
                return self._place_in(self._cases[0][index], tuple(rest))
            case (str(key), *_) if key in self._places:
                trail = self._places[key]
        return Place(place_of(trail), self._report.position(trail))

    def _place_in(self, case: Case, trail: Trail) -> Place:
        return Place(case.place(trail), self._report.position(case.source(trail)))
