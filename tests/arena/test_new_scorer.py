"""What becomes of suites, runs and pages when a release has a new scorer or judge's template."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from arena import contracts, passes, upgrades
from arena.evidence import audit_own_boards
from arena.models import Policy, Run, Suite
from catalogue.models import Model, Route
from evals import models as evals
from evals.runner.driver import Progress, drive
from evals.runner.window import Watcher, Window
from evals.runs import lifecycle
from evals.scoring import judge, scorer
from receipts import chains
from receipts.formats import Payer
from receipts.ledger.balances import balance_of
from receipts.models import Chain, Hold
from sable.errors import InvalidInput, SableError
from tests.arena.audit.staging import JUDGED, ONE_WRONG, OPEN, PINNED, enter
from tests.arena.other_releases import scorer_named, writing_version_1
from tests.arena.test_reruns import press_rerun
from tests.evals.runs import ASYNC, create, portal_path, run, suite_body
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

OLD = "assertions/1"


@pytest.fixture
def init(capsys):
    """Runs `sable init`, and returns what it wrote to standard output and to standard error."""

    def call(**options):
        capsys.readouterr()
        call_command("init", **options)
        return capsys.readouterr()

    return call


def test_init_gives_an_older_scorers_suite_a_version_in_which_nothing_else_differs(init):
    ModelFactory(id="referee", is_judge=True, judge_max_tokens=1024)
    suite = {"tasks": JUDGED, "challenge": PINNED, "system": "Add.", "max_tokens": 99, "temperature": 0}
    fresh = publish_suite(slug="fresh", **suite).current
    with scorer_named(OLD), writing_version_1():
        publish_suite(roster=["adder"], **suite)
        run_pass()
    Route.objects.update(upstream_model="moved")
    Model.objects.update(parameters={"reasoning_effort": "low"})

    assert f"sums is now at policy version 2, scored by {scorer.NAME}" in init().out
    renewed = Suite.objects.get(slug="sums").current
    assert renewed.text == fresh.text.replace('"fresh","policy_version":1', '"sums","policy_version":2')
    assert "is now at" not in init().out
    assert [(run.policy.version, run.passed) for run in run_pass()] == [(2, 2)]
    assert (Policy.objects.count(), audit_own_boards().ok) == (3, True)


def test_init_leaves_a_later_scorers_suite_alone_and_no_run_opens_under_another_scorer(init):
    with scorer_named(OLD):
        older = publish_suite(slug="older").current
    with scorer_named("assertions/99"):
        later = publish_suite(slug="later").current
    for policy, remedy in ((older, "run `sable init`"), (later, "upgrade Sable")):
        with pytest.raises(SableError, match=f"names the scorer {policy.scorer}.*must {remedy}"):
            contracts.resolve(policy, "adder", Payer.HOUSE)
    assert json.loads(init(json=True).out)["renewed_suites"] == ["older"]


def test_init_names_the_suites_with_256_tokens_and_keeps_off_a_quiet_callers_output(init):
    publish_suite(slug="short", max_tokens=256)
    publish_suite(slug="long", max_tokens=4096)
    out, err = init(verbosity=0)
    assert (out, "cut answers at 256 tokens" in err, ": short. " in err) == ("", True, True)


def test_two_hosts_renew_each_suite_and_end_each_run_once(api):
    def upgrade(_):
        try:
            return [*map(str, upgrades.renew_policies()), *upgrades.abandon_runs()]
        finally:
            connection.close()

    with scorer_named(OLD):
        for slug in "abc":
            publish_suite(slug=slug, roster=["adder"])
        opened = [each.id for each in passes.start()[1]]
        opened.append(api.post(f"{create(api)}/run", headers=ASYNC).json()["run_id"])
    with ThreadPoolExecutor(2) as hosts:
        one, other = hosts.map(upgrade, range(2))
    assert sorted(one + other) == sorted(["a v2", "b v2", "c v2", *opened])
    assert audit_own_boards().ok


def test_init_ends_open_runs_and_returns_their_money_although_a_killed_worker_has_the_lease(
    init, api, account, engine, monkeypatch
):
    with scorer_named(OLD):
        suite = publish_suite(challenge=OPEN | {"payer": "sponsored"})
        public = enter(suite, account, payer=Payer.SPONSOR)
        path = create(api)
        private = evals.Run.objects.get(pk=api.post(f"{path}/run", headers=ASYNC).json()["run_id"])
        lease = chains.claim(private.chain_id, timezone.now())
        monkeypatch.setattr("evals.runner.attempts.Examiner.examine", lambda self, attempt: None)
        monkeypatch.setattr(Window, "_wait", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            Window(lifecycle.assignment_for(private).plan(), lease).run(
                Watcher(print, bool, print, bool, print)
            )
    assert balance_of(account).held_micro_usd > 0 < Suite.objects.get().sponsor_used_micro_usd
    unaffected = api.post(f"{path}/run", headers=ASYNC).json()["run_id"]

    assert f"so they were ended: {public.id}, {private.id}." in init().out
    for shown in (f"/v1/arena/runs/{public.id}", f"{path}/runs/{private.id}"):
        ended = api.get(shown).json()
        assert (ended["error_class"], ended["passed"]) == ("abandoned", None)
        assert f"opened for the scorer {OLD}" in ended["error_message"]
    assert api.get(f"{path}/runs/{unaffected}").json()["status"] == "queued"
    assert (balance_of(account).held_micro_usd, Suite.objects.get().sponsor_used_micro_usd) == (0, 0)
    assert (Hold.objects.count(), engine.seen, audit_own_boards().ok) == (0, [], True)
    with pytest.raises(chains.LeaseLost):
        chains.give_up(lease, timezone.now())


def test_a_run_that_has_every_verdict_keeps_its_score(init, monkeypatch):
    with scorer_named(OLD), monkeypatch.context() as patch:
        publish_suite(roster=["adder"])
        patch.setattr(chains, "close", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run_pass()
    init()
    assert (Run.objects.get().passed, audit_own_boards().ok) == (3, True)


@pytest.mark.parametrize("name", [OLD, "assertions/99"])
def test_a_worker_never_scores_a_run_that_names_another_scorer(api, engine, name):
    with scorer_named(name):
        publish_suite(roster=["adder"])
        [public] = passes.start()[1]
        api.post(f"{create(api)}/run", headers=ASYNC)
    assert drive(lifecycle.assignment_for(evals.Run.objects.get())) is Progress.CLOSED
    assert (finish(public).error_class, evals.Run.objects.get().error_class) == ("abandoned",) * 2
    assert (engine.seen, Chain.objects.filter(closed=False).count()) == ([], 0)


def test_pages_show_the_last_version_with_rows_until_the_newest_has_one(init, account, public):
    with scorer_named(OLD):
        suite = publish_suite(roster=["adder"], tasks=ONE_WRONG, challenge=OPEN)
        old_runs = [*run_pass() * 2, finish(enter(suite, account))]
    init()
    pages = ("/", "/arena/suites/sums", "/arena/challenges/sums")
    for path, old in zip(pages, old_runs, strict=True):
        page = " ".join(public.get(path).text.split())
        assert "Version 2 has no scores yet." in page
        assert (
            f"version 1</a>, the last that has some, so they are not ranked. They were scored by {OLD}"
            in page
        )
        assert (old.id in page, "Superseded" in page, "Under earlier rules" in page) == (True, False, False)
    [board] = public.get("/v1/arena/leaderboard").json()["suites"]
    assert (board["standings"], [row["rank"] for row in board["superseded"]]) == ([], [None])
    assert "has no scores yet" not in public.get("/arena/suites/sums?policy_version=1").text

    publish_suite(roster=[ModelFactory(id="other").id], tasks=ONE_WRONG, challenge=OPEN)
    run_pass()
    finish(enter(Suite.objects.get(), account, "other"))
    for path, old in zip(pages, old_runs, strict=True):
        page = public.get(path).text
        assert ("has no scores yet" in page, old.id in page) == (False, True)
        assert "Superseded" in page or "Under earlier rules" in page


def test_a_file_or_a_body_may_name_only_the_current_scorer(api):
    assert publish_suite(scorer=scorer.NAME).current == publish_suite().current
    with pytest.raises(InvalidInput, match=f"scorer: this release scores only with {scorer.NAME}, not"):
        publish_suite(scorer=OLD)
    suite = create(api, scorer=scorer.NAME, variants=[{"name": "a", "scorer": scorer.NAME}])
    saved = api.get(suite).json()
    assert (saved["scorer"], saved["variants"]) == (None, [{"name": "a"}])
    assert api.put(suite, saved).json()["revision"] == 1
    refused = api.put(suite, suite_body(scorer=OLD, variants=[{"name": "a", "scorer": OLD}])).json()["error"]
    assert [fault["place"] for fault in refused["faults"]] == ["scorer", "variants[0].scorer"]


def test_comparisons_across_scorers_say_so(api, portal, client_command, tmp_path):
    (cases := tmp_path / "cases.json").write_text(json.dumps(suite_body(name="File")))
    with scorer_named(OLD):
        first = run(api, suite := create(api))
        (baseline := tmp_path / "old.json").write_text(client_command("eval", cases, "--json").out)
    second, said = run(api, suite), f"different scorers, {OLD} and {scorer.NAME}"
    pair = f"compare?a={first['run_id']}&b={second['run_id']}"
    assert said in second["notes"][0]
    assert said in api.get(f"/v1/evals/{pair}").json()["notes"][0]
    assert said in portal.get(portal_path(f"/v1/evals/{pair}")).text
    client_command("eval", cases)  # so that the run before the next has the current scorer
    done = client_command("eval", cases, "--baseline", baseline)
    assert f"The baseline was scored by {OLD} and this run by {scorer.NAME}" in done.out


def test_a_rerun_of_an_older_scorers_run_takes_the_current_one_and_says_so(
    client_command, live_server, portal, jobs
):
    with scorer_named(OLD), writing_version_1():
        publish_suite(roster=["adder"])
        [published] = run_pass()
    said = f"scored by {scorer.NAME}, and the published run was by {OLD}"
    done = client_command("rerun", live_server.url, published.id)
    assert (done.code, f"will be {said}" in done.err, f"was {said}" in done.out) == (0, True, True)
    result = press_rerun(portal, published).url
    jobs.run()
    assert f"was {said}" in portal.get(result).text
    choice = portal.get(f"/portal/reruns/{published.id}").text
    assert (f"will be {said}" in choice, result in choice) == (True, True)
    assert list(evals.Run.objects.values_list("scorer", "passed")) == [(scorer.NAME, 3)] * 2


def test_a_judges_template_that_this_release_lacks_is_never_swapped_for_another(engine, monkeypatch):
    ModelFactory(id="referee", is_judge=True)
    with monkeypatch.context() as patch:
        patch.setattr(judge, "ONE_RUBRIC", judge.JudgeTemplate("Take care. " + judge.ONE_RUBRIC.text))
        policy = publish_suite(roster=["adder"], tasks=JUDGED).current
        publish_suite(slug="unjudged", tasks=sums(1))
        [opened] = passes.start()[1]
    with pytest.raises(SableError, match="Publish the suite again"):
        contracts.resolve(policy, "adder", Payer.HOUSE)
    assert (finish(opened).error_class, engine.seen) == ("abandoned", [])
    assert publish_suite(tasks=JUDGED).current.version == 2
    assert publish_suite(slug="unjudged", tasks=sums(1)).current.version == 1
