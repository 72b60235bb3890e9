"""Sorts promptfoo's keys: read, harmless to the score, or refused because they would change it."""

from collections.abc import Collection
from typing import Any

from sable.reading.faults import Report, Trail
from sable.reading.fields import Fields, is_given

_HARMLESS = frozenset(
    {"description", "metadata", "metric", "tags", "label", "id"}  # names for reports
    | {"$schema", "env", "outputPath", "sharing", "writeLatestResults"}
    | {"cache", "delay", "maxConcurrency", "showProgressBar", "timeoutMs", "runSerially"}
    | {"apiKey", "apiKeyEnvar", "apiBaseUrl", "apiHost", "apiVersion", "headers", "organization", "region"}
)
_CHANGE_THE_SCORE = frozenset(
    {"threshold", "weight", "transform", "transformVars", "contextTransform", "postprocess"}
    | {"prefix", "suffix", "provider", "providers", "providerOutput", "prompts", "rubricPrompt", "config"}
    | {"assertScoringFunction", "storeOutputAs", "scenarios", "derivedMetrics", "extensions", "repeat"}
    | {"nunjucksFilters", "redteam", "top_p", "seed", "stop", "tools", "response_format"}
)
PROVIDER_SETTINGS = ("temperature", "max_tokens")


def promptfoo_fields(report: Report, trail: Trail, node: object, keys: Collection[str]) -> Fields:
    if not isinstance(node, dict):
        return Fields(report, trail, node, keys)
    kept = {}
    for key, value in node.items():
        if key in keys:
            kept[key] = value
        elif key in _CHANGE_THE_SCORE or (key not in _HARMLESS and not keys):
            report.add((*trail, key), "is not supported, and leaving it out could change the score")
        elif key not in _HARMLESS:
            kept[key] = value  # for Fields to refuse as unknown
    return Fields(report, trail, kept, keys)


def promptfoo_child(parent: Fields, key: str, keys: Collection[str]) -> Fields:
    node = parent.values[key] if parent.has(key) else {}
    return promptfoo_fields(parent.report, (*parent.trail, key), node, keys)


def one_or_many(parent: Fields, key: str) -> list[tuple[Trail, Any]]:
    """Promptfoo takes a lone entry wherever it takes a list."""
    value = parent.values.get(key)
    if isinstance(value, list):
        return [((*parent.trail, key, index), item) for index, item in enumerate(value)]
    return [((*parent.trail, key), value)] if is_given(value) else []


def provider_settings(config: Fields) -> dict[str, tuple[Trail, Any]]:
    """The model is chosen elsewhere, but the sampling that the providers agree on is the suite's."""
    found = []
    for trail, provider in one_or_many(config, "providers"):
        node = provider if isinstance(provider, dict) else {}
        fields = promptfoo_fields(config.report, trail, node, ("id", "config"))
        found.append(promptfoo_child(fields, "config", PROVIDER_SETTINGS))
    settings = {}
    for key in PROVIDER_SETTINGS:
        giving = [provider for provider in found if provider.has(key)]
        if not giving:
            continue
        value = giving[0].values[key]
        if key in config.values or any(provider.values.get(key) != value for provider in found):
            giving[0].refuse(key, f"a suite has one {key}; give it once, at the top of the file")
        else:
            settings[key] = ((*giving[0].trail, key), value)
    return settings
