"""Makes this release store what an earlier or a later one would, for tests of what must still be read."""

import json
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from arena import formats, policies
from arena.audit.formats import v2
from arena.models import Policy
from arena.stored_tasks import StoredTasks
from catalogue.parameters import UNSTATED
from catalogue.pricing import Price
from evals.content import under_a_skill
from evals.scoring import scorer
from receipts.gateway import settle
from sable.canonical import compact_json

_ADDED = {"seal", "samples", "extract", "parameters", "list_template_sha256", "list_template_bytes"}


def scorer_named(name):
    return mock.patch.object(scorer, "NAME", name)


@contextmanager
def writing_version_1(*, contract_version=1):
    """For plain suites only. The test of the vectors holds its output to the released bytes."""
    policy, contract = map(_in_version_2, (formats.policy_terms, formats.contract_terms))

    def contract_terms(resolved):
        terms = contract(resolved)
        if contract_version == 1:
            return _as_version_1(terms)
        llm = terms["judge"]["llm"]
        return terms | {"v": 2, "judge": terms["judge"] | {"llm": llm and llm | v2.FIRST_LLM}}

    # This release runs nothing under such a policy, so the runner is shown it in the newest format.
    restated = property(lambda stored: formats.restated(json.loads(stored.text)))
    with (
        _judge_without_the_system_text(),
        _old_defaults(),
        writing_receipts_in_version_1(),
        mock.patch.object(Policy, "terms", restated),
        mock.patch.object(formats, "contract_terms", contract_terms),
        mock.patch.object(
            formats, "policy_terms", lambda *given, **named: _as_version_1(policy(*given, **named))
        ),
    ):
        yield


@contextmanager
def writing_version_2():
    with (
        _judge_without_the_system_text(),
        _old_defaults(),
        writing_receipts_in_version_1(),
        mock.patch.object(formats, "VERSION", 2),
        mock.patch.object(formats, "policy_terms", _in_version_2(formats.policy_terms)),
        mock.patch.object(formats, "contract_terms", _in_version_2(formats.contract_terms)),
    ):
        yield


def _in_version_2(write):
    def written(*given, **named):
        terms = _without(write(*given, **named), *formats.PLAIN_CALL)
        terms["settings"] = _without(terms["settings"], "metric")
        llm, rules = terms["judge"]["llm"], terms.get("challenge")
        terms["judge"] = terms["judge"] | {"llm": llm and _without(llm, "temperature", *formats.PLAIN_CALL)}
        if pin := rules and rules["pinned_route"]:
            rules["pinned_route"] = _without(pin, "max_tokens", "temperature", *formats.PLAIN_CALL)
        return terms

    return written


@contextmanager
def _old_defaults():
    prepare = policies.prepare

    def with_defaults(draft):
        stated = draft.settings
        temperature = "0" if stated.temperature == UNSTATED else stated.temperature
        settings = replace(stated, max_tokens=stated.max_tokens or 256, temperature=temperature)
        return prepare(replace(draft, settings=settings))

    with (
        mock.patch.object(policies, "prepare", with_defaults),
        mock.patch.object(formats, "judge_limit", lambda judge: judge.judge_max_tokens or 1024),
    ):
        yield


@contextmanager
def writing_receipts_in_version_1():
    """With the prices of that time, in contracts too."""
    document, payload = Price.document, settle.receipt_payload

    def first_payload(*given, **named):
        facts = json.loads(payload(*given, **named))
        facts["task"] = facts["task"] and _without(facts["task"], "points_ppb")
        return compact_json(_without(facts, "cache_write_tokens", "reasoning_tokens") | {"v": 1})

    with (
        mock.patch.object(Price, "document", lambda price: _without(document(price), "cache_write")),
        mock.patch.object(settle, "receipt_payload", first_payload),
    ):
        yield


def _without(document, *keys):
    return {key: value for key, value in document.items() if key not in keys}


def _judge_without_the_system_text():
    read = StoredTasks.__iter__
    return mock.patch.object(StoredTasks, "__iter__", lambda stored: iter(under_a_skill(read(stored), None)))


def _as_version_1(terms):
    if not isinstance(terms, dict):
        return terms
    return {key: 1 if key == "v" else _as_version_1(part) for key, part in terms.items() if key not in _ADDED}
