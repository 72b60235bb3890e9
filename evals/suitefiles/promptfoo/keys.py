"""Sorts promptfoo's keys: read, harmless to the score, or refused with what to write in their place."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from evals.suitefiles.rows import MISPLACED_SEAL
from sable.reading.faults import Report, Trail
from sable.reading.fields import Fields, is_given

OWN_KEYS = ("prompts", "tests", "defaultTest", "providers", "targets", "scenarios")
NO_EFFECT = "has no effect here, as in promptfoo"

_HARMLESS = frozenset(
    {"description", "metadata", "metric", "tags", "label", "id", "name"}  # names for reports
    | {"$schema", "assertionTemplates", "definitions", "$defs", "env", "tracing"}
    | {"outputPath", "output", "sharing", "share", "write", "writeLatestResults", "table", "verbose", "watch"}
    | {"cache", "delay", "maxConcurrency", "showProgressBar", "progressBar", "runSerially"}
    | {"timeoutMs", "maxEvalTimeMs", "tableCellMaxLength"}
    | {"apiKey", "apiKeyEnvar", "apiBaseUrl", "apiHost", "apiVersion", "headers", "organization", "region"}
)
# Promptfoo skips these where it does not expect them, and so runs another test than the one that was written.
MISPLACED = re.compile(
    r"assert|vars|options|threshold|config|(__)?expect(ed)?(_?(output|answer|value))?|ideal"
    r"|system(_?prompt)?|messages|temperature|max_tokens|tools|response_format"
    r"|ignore_?case|case_?(in)?sensitive|flags|not|negate|inverse|(context)?transform|postprocess|providerOutput",
    re.IGNORECASE,
)
_OF_THE_RUN = re.compile("filter|suggest|var|prompt|provider|test|assert|model|grade|extension|env|pass|fail")
_SKIPPED = (
    "promptfoo would skip it here; a check goes in the assert of a test or of defaultTest, a variable in "
    "its vars, a setting in a provider's config, and a note in metadata"
)
_INSTEAD = {
    "assertScoringFunction": "give the assertions weights, and the test a threshold",
    "extensions": "run the hooks before or after Sable, and remove this",
    "nunjucksFilters": "use the built-in filters, or write the finished values in vars",
    "storeOutputAs": "cases are independent; write the earlier answer into a chat prompt",
    "rubricPrompt": "the judge's prompt is fixed; put your criteria in the value of each llm-rubric",
    "normalizeUnicode": "list each spelling in a contains-any",
    "assertions": "promptfoo would skip them; name the key assert",
    "variants": "a config's variants are its prompts and providers; list them there",
    "repeat": "every case has the same number of samples; set evaluateOptions.repeat",
}


def is_promptfoo(document: object) -> bool:
    if not isinstance(document, dict) or "cases" in document or "tasks" in document:
        return False
    return any(key in document for key in OWN_KEYS)


def promptfoo_fields(report: Report, trail: Trail, node: object, keys: Collection[str]) -> Fields:
    if not isinstance(node, dict):
        return Fields(report, trail, node, keys)
    for key, value in node.items():
        if key not in keys and key not in _HARMLESS and is_given(value):
            _sort_out(key, keys, (*trail, key), report)
    return Fields(report, trail, {key: value for key, value in node.items() if key in keys}, keys)


def promptfoo_child(parent: Fields, key: str, keys: Collection[str]) -> Fields:
    node = parent.values[key] if parent.has(key) else {}
    return promptfoo_fields(parent.report, (*parent.trail, key), node, keys)


def one_or_many(parent: Fields, key: str) -> list[tuple[Trail, Any]]:
    """Promptfoo takes a lone entry wherever it takes a list."""
    return entries((*parent.trail, key), parent.values.get(key))


def entries(trail: Trail, value: object) -> list[tuple[Trail, Any]]:
    if isinstance(value, list):
        return [((*trail, index), item) for index, item in enumerate(value)]
    return [(trail, value)] if is_given(value) else []


def is_refused_key(key: str) -> bool:
    return key in _INSTEAD


def _sort_out(key: str, keys: Collection[str], trail: Trail, report: Report) -> None:
    if key in _INSTEAD:
        report.add(trail, f"is not supported: {_INSTEAD[key]}")
    elif key.lower().startswith("seal"):
        report.add(trail, MISPLACED_SEAL)
    elif key == "derivedMetrics":
        report.warn(trail, "are not computed; they change no verdict")
    elif meant := get_close_matches(key[:100], keys, n=1, cutoff=0.8):
        report.add(trail, f"unknown key; did you mean {meant[0]}?")
    elif MISPLACED.fullmatch(key):
        report.add(trail, _SKIPPED)
    elif trail[0] in ("evaluateOptions", "commandLineOptions") and _OF_THE_RUN.search(key.lower()):
        report.add(trail, "is not supported, and could change the score; remove it, or use a flag of sable")
    else:
        report.warn(trail, NO_EFFECT)
