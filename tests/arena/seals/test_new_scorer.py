"""A new scorer is the one cause for which a sealed suite gets a second version."""

import json

import pytest
from django.db import transaction
from django.utils import timezone

from arena import upgrades
from arena.evidence import audit_own_boards
from arena.models import Policy
from arena.seals.reveals import reveal, reveal_due
from evals.scoring import scorer
from receipts.log import store
from receipts.models import LogEntry
from sable.canonical import compact_json
from tests.arena.audit.staging import put
from tests.arena.other_releases import scorer_named
from tests.arena.seals.scenes import MARKER, in_days, publish_sealed, ran
from tests.factories import AccountFactory, publish_suite, run_pass

NEXT = "assertions/99"


@pytest.fixture
def until():
    return in_days(10)


@pytest.fixture
def first(account, until):
    """A runner's run under the first version, with this release then given a later scorer."""
    publish_sealed(roster=["adder"], system="Add.", sealed_until=until)
    run_pass()
    run = ran(account)
    with scorer_named(NEXT):
        yield run


def renew():
    return list(upgrades.renew_policies())


def log_second_version(policy, changes):
    terms = json.loads(policy.text)
    for path, value in ({"policy_version": 2, "judge.scorer": NEXT} | changes).items():
        put(terms, path, value)
    with transaction.atomic():
        store.append("policy.published", {"policy": compact_json(terms)})


def breaches():
    return [finding.message for finding in audit_own_boards().findings if finding.code == "seal_breach"]


def test_both_versions_stay_sealed_and_one_reveal_opens_them(first, public, command, tmp_path, later):
    [policy] = renew()
    assert policy.text == first.policy.text.replace('"policy_version":1', '"policy_version":2').replace(
        first.policy.scorer, scorer.NAME
    )
    runs = [first, ran(AccountFactory())]
    pages = ["/", "/arena/challenges/secret", "/v1/arena/leaderboard", "/v1/arena/challenges/secret"]
    pages += [f"{root}/arena/suites/secret?policy_version={n}" for root in ("", "/v1") for n in (1, 2)]
    for page in map(public.get, pages):
        assert page.status_code == 200
        assert not any(
            secret in page.text for secret in (MARKER, policy.salt, policy.tasks_id[:12], ">None<")
        )
    report = audit_own_boards()
    assert (report.ok, report.counts["sealed_runs"]) == (True, 3)
    assert any("secret v2 took the rows of secret v1 off a sealed board" in each for each in report.unshown)

    later(days=10, minutes=1)
    reveal_due(timezone.now())
    assert LogEntry.objects.filter(text__contains='"tasks.revealed"').count() == 1
    report = audit_own_boards()
    assert (report.ok, report.counts["sealed_runs"], report.counts["receipts"]) == (True, 0, 15)
    for run in runs:
        (path := tmp_path / run.id).write_bytes(public.get(f"/v1/arena/runs/{run.id}/bundle").getvalue())
        assert (command(path)["exit"], command(path)["counts"]["receipts"]) == (0, 5)


@pytest.mark.services
def test_verify_takes_a_run_of_either_version_before_and_after_the_reveal(first, verify):
    renew()
    pages = [f"/arena/runs/{run.id}" for run in (first, ran(AccountFactory()))]
    assert [verify(page)[0].startswith("Sealed") for page in pages] == [True, True]
    reveal("secret")
    assert [verify(page)[0].startswith("Verified") for page in pages] == [True, True]


def test_its_file_makes_no_version_and_mends_the_system_text_of_both(first, until):
    assert publish_sealed(system="Add.", sealed_until=until).current.version == 1
    renew()
    Policy.objects.update(system="Damaged.")
    assert publish_sealed(system="Add.", sealed_until=until).current.version == 2
    assert audit_own_boards().ok


@pytest.mark.parametrize("is_revealed", [False, True])
def test_a_seal_that_has_ended_keeps_its_version_and_the_auditor_requires_that(first, later, is_revealed):
    reveal("secret") if is_revealed else later(days=10, minutes=1)
    assert (renew(), audit_own_boards().ok) == ([], True)
    log_second_version(first.policy, {})
    assert "secret v2 was published after its seal had ended" in breaches()[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"seal.commitment": "0" * 64},
        {"seal.until": in_days(20)},
        {"seal.task_bytes": 4096},
        {"seal": None, "tasks_sha256": "0" * 64},
        {"total": 3},
        {"settings.max_tokens": 9},
        {"settings.system_sha256": "0" * 64},
        {"judge.llm.upstream_model": "lenient"},
        {"judge.llm.template_sha256": "0" * 64},
        {"challenge.max_skill_bytes": 9},
        {"challenge": None},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_new_scorer_that_brings_any_other_change_is_a_finding(first, changes):
    log_second_version(first.policy, changes)
    assert f"secret v2 differs from secret v1 in {next(iter(changes)).split('.')[0]}" in breaches()[0]


@pytest.mark.parametrize("name", [scorer.NAME, "assertions/1", "assertions/099", "lenient/99"])
def test_a_second_version_with_no_later_scorer_is_a_finding(first, name):
    log_second_version(first.policy, {"judge.scorer": name})
    assert "secret v2 names no later scorer than secret v1" in breaches()[0]


def test_a_new_scorer_cannot_put_a_public_suite_under_a_seal(first):
    public = publish_suite().current
    log_second_version(public, {"tasks_sha256": None, "seal": first.policy.terms["seal"]})
    assert "sums v2 differs from sums v1 in seal, tasks_sha256" in breaches()[0]


def test_a_first_version_that_stays_hidden_after_the_reveal_is_a_finding(first):
    renew()
    reveal("secret")
    Policy.objects.filter(version=1).update(revealed_at=None)
    assert "withheld" in {finding.code for finding in audit_own_boards().findings}
