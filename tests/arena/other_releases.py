"""Makes this release store what an earlier or a later one would, for tests of what must still be read."""

import json
from contextlib import contextmanager
from unittest import mock

from arena import formats
from arena.audit.formats import v2
from arena.models import Policy
from arena.stored_tasks import StoredTasks
from evals.content import under_a_skill
from evals.scoring import scorer

_ADDED = {"seal", "samples", "extract", "parameters", "list_template_sha256", "list_template_bytes"}


def scorer_named(name):
    return mock.patch.object(scorer, "NAME", name)


@contextmanager
def writing_version_1(*, contract_version=1):
    """For plain suites only. The test of the vectors holds its output to the released bytes."""
    policy, contract = formats.policy_terms, formats.contract_terms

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
        mock.patch.object(Policy, "terms", restated),
        mock.patch.object(formats, "contract_terms", contract_terms),
        mock.patch.object(
            formats, "policy_terms", lambda *given, **named: _as_version_1(policy(*given, **named))
        ),
    ):
        yield


@contextmanager
def writing_version_2():
    with _judge_without_the_system_text(), mock.patch.object(formats, "VERSION", 2):
        yield


def _judge_without_the_system_text():
    read = StoredTasks.__iter__
    return mock.patch.object(StoredTasks, "__iter__", lambda stored: iter(under_a_skill(read(stored), None)))


def _as_version_1(terms):
    if not isinstance(terms, dict):
        return terms
    return {key: 1 if key == "v" else _as_version_1(part) for key, part in terms.items() if key not in _ADDED}
