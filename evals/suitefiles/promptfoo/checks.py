"""Reads an `assert` list, with its sets, weights and thresholds, and fills it in for a test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from evals.suitefiles.promptfoo.assertions import BY_THRESHOLD, REWORDED, assertion_type, translated
from evals.suitefiles.promptfoo.files import DOCUMENT_EXTENSIONS, Folder, extension_of, is_reference
from evals.suitefiles.promptfoo.javascript import trimmed
from evals.suitefiles.promptfoo.keys import entries, promptfoo_fields
from evals.suitefiles.promptfoo.report import ConfigReport
from evals.suitefiles.promptfoo.templates import Renderer
from evals.suitefiles.shorthand import spelled
from evals.suitefiles.tasks import REFUSED
from sable.reading.faults import Report, Trail
from sable.reading.fields import Fields, shown, text

_KEYS = ("type", "value", "threshold", "weight", "provider", "assert", "config")


@dataclass(frozen=True, slots=True)
class Check:
    trail: Trail
    type: str | None  # None if its fault is already reported
    value: Any = None
    share: float = 1  # its weight in the test's score


class CheckReader:
    def __init__(self, folder: Folder, report: ConfigReport) -> None:
        self.graders: list[tuple[Trail, Any]] = []
        self._folder, self._report = folder, report

    def read(self, owner: Fields, *, is_in_file: bool, may_load: bool = True) -> list[Check]:
        """`is_in_file` is for tests from a JSON or YAML file, whose own files promptfoo reads another way."""
        checks = []
        for trail, node in entries((*owner.trail, "assert"), owner.values.get("assert")):
            if isinstance(node, tuple):  # a table's cell comes with its place
                trail, node = node[:1], node[1]
            try:
                is_file = may_load and is_reference(node)
                for place, one in entries(trail, self._folder.loaded(node)) if is_file else [(trail, node)]:
                    checks += self._read_one(place, one, is_in_file, may_load and not is_file)
            except ValueError as error:
                self._report.add(trail, str(error))
                checks.append(Check(trail, None))
        return checks

    def _read_one(self, trail: Trail, node: Any, is_in_file: bool, may_load: bool) -> list[Check]:
        if node is REFUSED:
            return [Check(trail, None)]
        fields = promptfoo_fields(self._report, trail, node, _KEYS)
        weight = fields.optional("weight", amount, 1.0)
        is_set = spelled(str(fields.values.get("type"))) == "assert_set"
        if is_set and not weight:
            raise ValueError("a set of weight 0 can still fail in promptfoo; give the 0 to its assertions")
        if not weight:
            self._report.warn(trail, "has a weight of 0, so it cannot fail, and is left out")
            return []
        if fields.has("provider"):
            self.graders.append(((*trail, "provider"), fields.values["provider"]))
        if is_set and not fields.values.get("assert"):
            raise ValueError("an assert-set needs its assertions under assert")
        if not is_set and fields.has("assert"):
            raise ValueError("has assertions indented under it, which only an assert-set may")
        if is_set:
            inner = self.read(fields, is_in_file=is_in_file, may_load=may_load)
            check_threshold(fields.optional("threshold", amount, None), inner, trail, self._report)
            total = sum(check.share for check in inner)
            return [replace(check, share=weight * check.share / total) for check in inner]
        name = fields.required("type", lambda value: assertion_type(text(value)), None)
        if name is None:
            return [Check(trail, None)]
        self._note_judging(name, fields)
        if name in BY_THRESHOLD:
            if not fields.has("threshold"):
                raise ValueError(f"{name} needs a threshold")
            return [Check(trail, name, fields.values["threshold"], weight)]
        value = fields.values.get("value")
        if isinstance(value, list):
            return [Check(trail, name, [self._loaded(item, is_in_file) for item in value], weight)]
        return [Check(trail, name, self._loaded(value, is_in_file), weight)]

    def _loaded(self, value: Any, is_in_file: bool) -> Any:
        if not is_reference(value):
            return value
        content = self._folder.loaded(value)
        if is_in_file or not isinstance(content, str):
            return content
        return _Literal(content if extension_of(value) in DOCUMENT_EXTENSIONS else trimmed(content))

    def _note_judging(self, name: str, fields: Fields) -> None:
        if name in REWORDED:
            doubt = f"{name.replace('_', '-')} becomes a rubric, so the grading prompt is not promptfoo's"
            self._report.warn(fields.trail, doubt)
        if name in ("llm_rubric", *REWORDED) and fields.optional("threshold", amount, None):
            cause = "the judge gives no score; remove it, and say in the rubric what is good enough"
            fields.refuse("threshold", f"is not supported: {cause}")


class _Literal(str):
    """Text from a file, in which nothing is filled in."""

    __slots__ = ()


def amount(value: object) -> float:
    try:
        if math.isfinite(number := float(text(value))) and number >= 0:
            return number
    except ValueError:
        pass
    raise ValueError(f"expected a number of 0 or more, found {shown(value)}")


def check_threshold(threshold: float | None, checks: list[Check], trail: Trail, report: Report) -> None:
    """A threshold changes no verdict if the failure of any one check takes the score below it."""
    if threshold is None or not checks:
        return
    total = sum(check.share for check in checks)
    if not (total - min(check.share for check in checks)) / total < threshold <= 1:
        cause = (
            "is not supported here: a case passes when all its assertions do; "
            "remove it, and write alternatives as one contains-any or regex"
        )
        report.add((*trail, "threshold"), cause)


def documents_for(check: Check, variables: Mapping[str, Any], renderer: Renderer) -> list[Any]:
    """Raises ValueError with the cause."""

    def filled(value: Any) -> Any:
        if isinstance(value, _Literal):
            return str(value)
        return renderer.render(value, variables) if type(value) is str else value

    if check.type is None:
        return [REFUSED]
    value = [*map(filled, check.value)] if isinstance(check.value, list) else filled(check.value)
    return translated(check.type, value)
