"""Writes policies, contracts and closing entries, each in the version that is due. See docs/formats.md.

A policy takes the oldest version that can hold its suite, so that released auditors can check as much as
possible. Its runs take the policy's, or a later one if their model has parameters of its own.
"""

from collections.abc import Mapping
from typing import Any

from arena.formats.v1 import Version1
from arena.formats.v2 import Version2
from catalogue.targets import Target
from evals.content import Settings, SuiteDraft
from evals.scoring.scorers import Marking
from sable.errors import InvalidInput, SableError

V1 = Version1()
# Oldest first. A released version is never edited or removed; a new one is a subclass with its own number.
VERSIONS = {version.number: version for version in (V1, Version2())}


def version_for(draft: SuiteDraft, *models: Target | None) -> Version1:
    """`models` are those that the policy fixes."""
    for version in VERSIONS.values():
        if version.holds(draft):
            return version_with(version, *models)
    raise InvalidInput.at("tasks", "no version of the published formats can hold this suite")


def version_with(oldest: Version1, *models: Target | None) -> Version1:
    """Reads no task: `oldest` holds the suite, and so does every later version."""
    later = (version for version in VERSIONS.values() if version.number >= oldest.number)
    return next(version for version in later if all(map(version.holds_model, filter(None, models))))


def contract_version(policy: Mapping[str, Any], settings: Settings) -> Version1:
    """`settings` are those that the run will send."""
    oldest = version_of(policy).number
    return next(v for v in VERSIONS.values() if v.number >= oldest and v.holds_settings(settings))


def version_of(terms: Mapping[str, Any]) -> Version1:
    """Of a policy or a contract."""
    if terms["v"] not in VERSIONS:
        message = f"A newer release of Sable published {terms['suite']}. Upgrade to use it."
        raise SableError("newer_format", message, status=409)
    return VERSIONS[terms["v"]]


def settings_from(terms: Mapping[str, Any], system: str | None) -> Settings:
    """The settings of a policy or a contract, with the system text that they name by hash."""
    return version_of(terms).settings_from(terms, system)


def marking_from(terms: Mapping[str, Any]) -> Marking:
    """The scorer and the judge's template that a policy or a contract names."""
    try:
        return version_of(terms).marking_from(terms)
    except KeyError:
        policy = f"{terms['suite']} v{terms['policy_version']}"
        message = f"{policy} names a judge that this release does not have. Publish the suite again."
        raise SableError("judge_changed", message, status=409) from None
