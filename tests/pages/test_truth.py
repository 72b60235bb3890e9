"""Pages say what happened: which model ran, which runs compare, what a file holds, and whose key failed."""

import re

import pytest

from catalogue.models import Route
from evals.models import Run, Skill
from receipts.formats import Payer
from tests.arena.audit.staging import JUDGED, OPEN, enter
from tests.arena.challenge_helpers import PAGE, add_judge, save_key
from tests.engine import Raw, add_up
from tests.evals.runs import create, portal_path, run, wrong_on
from tests.evals.test_portal_results import rows
from tests.factories import AccountFactory, ModelFactory, finish, portal_for, publish_suite, sums
from tests.pages.reading import link, words

pytestmark = pytest.mark.usefixtures("model", "house")

COMPARE = "/portal/evals/compare"
TAGGED = [case | {"tags": ["odd" if n % 2 else "even"]} for n, case in enumerate(sums(4))]


def another_id(api, suite):
    ModelFactory(id="other")
    api.put(suite, api.get(suite).json() | {"model": "other"})
    return "other", "adder"


def another_route(api, suite):
    Route.objects.update(upstream_model="adder-mini")
    return "adder (adder-mini on loopback)", "adder (adder on loopback)"


@pytest.mark.parametrize("change", [another_id, another_route])
def test_a_lower_score_of_another_model_is_no_regression(change, api, portal, engine):
    a = run(api, suite := create(api, 8))
    after, before = change(api, suite)
    engine.reply = wrong_on(*range(8))
    b = run(api, suite)
    sentence, path = f"This compares two models: {after} against {before}.", portal_path(suite)
    assert (b["regression"], b["baseline_run_id"], b["notes"]) == (True, a["run_id"], [sentence])
    for address in (path, "/portal/evals"):
        assert f"Another model {after}, after {before}" in words(portal.get(address))
    detail, compared = f"{path}/runs/{b['run_id']}", f"{COMPARE}?a={a['run_id']}&b={b['run_id']}"
    assert "Another model than in run 1 (100.00%)" in words(portal.get(detail))
    assert [words(portal.get(address)).count(sentence) for address in (detail, compared)] == [1, 1]
    for address in (path, "/portal/evals", detail, compared):
        alarms = 'Significant drop|Regression|notice error"(?! id="refusal)|class="lower|class="trend'
        assert not re.search(alarms, portal.get(address).text)


def test_a_run_from_before_routes_were_kept_is_not_taken_for_another_model(api, portal, engine):
    run(api, suite := create(api, 8))
    Run.objects.update(engine="", upstream_model="")
    engine.reply = wrong_on(*range(8))
    assert run(api, suite)["notes"] == []
    assert "Significant drop" in words(portal.get(portal_path(suite)))


def options(page):
    """The first list's values, and the chosen ones of both."""
    first = page.text.partition("</select>")[0]
    return re.findall(r'<option value="(\w+)"', first), re.findall(r'value="(\w+)" selected', page.text)


def test_compare_offers_a_suites_runs_and_then_those_of_its_copies(api, portal):
    ModelFactory(id="other")
    suite, namesake = create(api), create(api, 2, model="other")
    twin, unrelated = create(api, name="Twin", model="other"), create(api, 5, name="Unrelated")
    a, b, c, d, e = (run(api, each)["run_id"] for each in (suite, suite, namesake, twin, unrelated))
    from_suite = link(portal.get(portal_path(suite)), "Compare")
    assert options(portal.get(from_suite)) == ([b, a, d, c], [a, b])
    assert options(portal.get(link(portal.get(portal_path(twin)), "Compare")))[1] == [b, d]
    assert options(portal.get(COMPARE, {"a": e, "b": a})) == ([b, a, d, c, e], [e, a])
    assert "A comparison needs two runs" in words(
        portal.get(link(portal.get(portal_path(unrelated)), "Compare"))
    )
    ids = [each.rpartition("/")[2] for each in (unrelated, twin, namesake, suite)]
    assert options(portal.get(link(portal.get("/portal/evals"), "Compare"))) == (ids, [])
    assert portal_for(AccountFactory()).get(from_suite).status_code == 404


@pytest.mark.parametrize(
    ("page", "query", "kept"),
    [
        ("run", {}, "0123"),
        ("run", {"show": "failures"}, "012"),
        ("run", {"tag": "odd"}, "13"),
        ("run", {"show": "failures", "tag": "even", "page": 1}, "02"),
        ("run", {"show": "flaky"}, ""),
        ("compare", {"show": "all"}, "0123"),
        ("compare", {"show": "differences"}, "12"),
        ("compare", {"show": "failures", "tag": "even"}, "02"),
    ],
)
def test_an_export_has_the_cases_that_its_page_lists(page, query, kept, api, portal, engine):
    engine.reply = wrong_on(0)
    a = run(api, suite := create(api, TAGGED))["run_id"]
    engine.reply = wrong_on(0, 1, 2)
    b = run(api, suite)["run_id"]
    if page == "run":
        shown = portal.get(f"{portal_path(suite)}/runs/{b}", query)
    else:
        shown = portal.get(COMPARE, {"a": a, "b": b} | query)
    table, document = (portal.get(link(shown, label)) for label in ("CSV", "JSON"))
    for response in (shown, table, document):
        assert "".join(re.findall(r"What is (\d) \+ 1", response.text)) == kept
    is_part = kept != "0123"
    assert len(rows(table)) == len(kept)
    assert ("filter" in document.json(), "-filtered." in table["content-disposition"]) == (is_part, is_part)
    assert (f"CSV of {len(kept)} filtered case" in words(shown)) == is_part


def test_the_export_of_a_search_has_the_cases_that_were_found(api, portal):
    cases = f"{portal_path(create(api, TAGGED))}/cases"
    found = portal.get(link(portal.get(cases, {"q": "ODD"}), "Export the 2 found")).json()
    assert [case["input"] for case in found["cases"]] == ["What is 1 + 1?", "What is 3 + 1?"]
    whole = portal.get(link(portal.get(cases, {"q": "nothing"}), "Export the whole suite")).json()
    assert len(whole["cases"]) == 4


def key_failure(account, engine, payer=Payer.RUNNER_KEY, refused="runner-key", **suite):
    engine.reply = lambda seen: Raw(status=401) if seen.key == refused else add_up(seen)
    failed = finish(enter(publish_suite(challenge=OPEN, **suite), account, payer=payer))
    assert failed.error_class == "upstream_auth"
    return PAGE, f"/arena/runs/{failed.id}"


def test_a_runner_is_led_to_their_wrong_key_until_they_save_another(
    account, api, portal, public, engine, later
):
    pages = key_failure(account, engine)
    for page in map(portal.get, pages):
        assert "Your key for loopback was missing or refused." in words(page)
        assert link(page, "Replace your key") == f"/portal/provider-keys?next={PAGE}/run"
    assert "The runner's key for loopback was missing or refused." in words(public.get(pages[1]))
    later(seconds=2)
    save_key(api)
    for page in map(portal.get, pages):
        assert "You have saved a key for loopback since this run began." in words(page)
        assert "Replace" not in words(page)
    assert not re.search("Replace|saved a key", words(public.get(pages[1])))


@pytest.mark.parametrize("payer", [Payer.CREDITS, Payer.RUNNER_KEY])
def test_a_runner_is_not_told_to_replace_the_sites_key(payer, account, portal, engine):
    add_judge()  # which is on the site's key, whoever pays for the answers
    for page in map(portal.get, key_failure(account, engine, payer, "platform-key", tasks=JUDGED)):
        assert "This site's key for the engine was missing or refused" in words(page)
        assert "Replace" not in words(page)


def test_a_runners_wrong_key_is_not_put_down_to_the_judge(account, portal, engine):
    add_judge()
    assert "Replace your key" in words(portal.get(key_failure(account, engine, tasks=JUDGED)[1]))


def test_the_owner_of_a_private_run_is_not_told_to_replace_the_sites_key(api, portal, engine):
    engine.reply = lambda seen: Raw(status=401)
    api.post(f"{create(api)}/run")
    shown = words(portal.get(Run.objects.get().get_absolute_url()))
    assert "which only the operator can mend" in shown
    assert "Replace" not in shown


def test_a_withdrawn_skill_is_marked_wherever_its_run_is_shown(account, public):
    suite = publish_suite(challenge=OPEN)
    a, b = (finish(enter(suite, who, skill=who.username)) for who in (account, AccountFactory()))
    pages = (PAGE, "/arena/runs", f"/arena/runs/{a.id}", f"/arena/compare?a={a.id}&b={b.id}")
    assert not any("withdrawn" in words(public.get(page)) for page in pages)
    board = public.get("/v1/arena/challenges/sums").json()
    Skill.objects.filter(pk=a.skill_id).update(text="", withdrawn=True)
    assert [words(public.get(page)).count("skill withdrawn") for page in pages] == [1] * 4
    assert "a skill that the operator has since withdrawn" in words(public.get(PAGE))
    assert public.get("/v1/arena/challenges/sums").json() == board
