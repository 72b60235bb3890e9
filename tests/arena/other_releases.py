"""Makes this release store what an earlier or a later one would, for tests of what must still be read."""

from contextlib import contextmanager
from unittest import mock

from arena import formats
from evals.scoring import scorer

_ADDED = {"seal", "samples", "extract", "parameters", "list_template_sha256", "list_template_bytes"}


def scorer_named(name):
    return mock.patch.object(scorer, "NAME", name)


@contextmanager
def writing_version_1():
    """For plain suites only. The test of the vectors holds its output to the released bytes."""
    policy, contract = formats.policy_terms, formats.contract_terms
    with mock.patch.multiple(
        formats,
        policy_terms=lambda *given, **named: _as_version_1(policy(*given, **named)),
        contract_terms=lambda resolved: _as_version_1(contract(resolved)),
    ):
        yield


def _as_version_1(terms):
    if not isinstance(terms, dict):
        return terms
    return {key: 1 if key == "v" else _as_version_1(part) for key, part in terms.items() if key not in _ADDED}
