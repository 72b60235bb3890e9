"""The public pages, for suites with turns, tools, tags, samples and parameters."""

import re
from collections import Counter
from html import unescape

import pytest
from django.utils.html import strip_tags

from arena import passes
from arena.challenges import entries
from arena.models import Suite, TaskList
from arena.pages.history import by_model
from arena.pages.tag_grid import tag_grid
from catalogue.models import Model
from evals.models import Run as EvalRun
from evals.results.statistics import wilson_bps
from evals.results.tallies import tag_scores
from receipts.formats import Payer
from receipts.models import Chain
from sable.money import column_usd
from tests.arena.challenge_helpers import JUDGED, PAGE, add_judge, publish_challenge
from tests.arena.page_scenes import REFUSAL
from tests.arena.test_pages import MARKUP, html, queries, text
from tests.engine import add_up
from tests.factories import AccountFactory, ModelFactory, finish, publish_suite, run_pass, sums
from tests.support_bot import REFUND, support_bot, support_suite

pytestmark = pytest.mark.usefixtures("model", "house")

SUITE = "/arena/suites/sums"
PINNED = {"mode": "pinned", "models": ["adder"]}


def words(response):
    return " ".join(unescape(strip_tags(response.text.replace("<", " <"))).split())


def failing(**times):
    """`n7=2` gets the sum of 7 and 1 wrong the first two times that it is asked."""
    asked = Counter()

    def reply(seen):
        key = f"n{re.search(r'[0-9]+', seen.prompt)[0]}"
        asked[key] += 1
        return "wrong" if asked[key] <= times.get(key, 0) else add_up(seen)

    return reply


def tagged(count):
    return [task | {"tags": ["odd" if n % 2 else "even"]} for n, task in enumerate(sums(count))]


def sampled_run(engine, count=3, **times):
    engine.reply = failing(**times)
    publish_suite(roster=["adder"], tasks=tagged(count), samples=3)
    return run_pass()[0]


def entered(suite, runner, model="adder"):
    choice = entries.Choice(model, Payer.CREDITS, "")
    return finish(entries.start("sums", runner, choice, entries.quote(suite, runner, choice).sha256))


def row(name, counts, rank=1):
    tags = tag_scores(counts, 1)
    return {"model": name, "run_id": name, "rank": rank, "score_bps": 0, "samples": 1, "tags": tags}


def test_turns_tools_and_labels_are_shown_as_such_and_checks_in_plain_words(engine):
    add_judge()
    engine.reply = support_bot()
    publish_suite(**support_suite(roster=["adder"]))
    path = f"/arena/runs/{run_pass()[0].id}"
    for page in (text(SUITE), text(path)):
        assert "1 refund-1 billing tools system The customer is signed in. user My kettle leaks." in page
        assert "other tools or none: Tools refund Refunds an order" in page
        assert "Expects a call of refund with order (12)" in page
        assert "Expects no call of any tool" in page
        assert "Each task is asked 2 times" in page
        assert "Parameters seed: 7 , top_p: 0.9" in page
    assert 'Failed in 1 of 2: Expected a JSON object with status ("open" or "closed")' in text(path)
    assert text(path).count("Judge receipt") == 2


def test_tools_that_every_task_has_are_shown_once():
    publish_suite(tools=[REFUND])
    assert text(SUITE).count("Refunds an order") == 1
    assert "Sent with each of these tasks: Tools refund" in text(SUITE)


def test_tools_that_most_tasks_have_are_shown_once_with_the_exceptions():
    other = {"type": "function", "function": {"name": "find"}}
    *usual, without, with_own = sums(5)
    publish_suite(tools=[REFUND], tasks=[*usual, without | {"tools": []}, with_own | {"tools": [other]}])
    page = text(SUITE)
    assert "unless it shows other tools or none: Tools refund" in page
    assert re.findall(r"(\d) \+ 1\? Tools (\w+)", page) == [("3", "None"), ("4", "find")]


def test_a_challenge_run_shows_what_the_runner_paid_apart_from_the_houses_judge(account):
    ModelFactory(id="grader", is_judge=True, prompt_price=3_000_000)
    run = entered(publish_challenge(tasks=JUDGED), account)
    answer, judge = (column_usd(each.facts["cost_micro_usd"]) for each in run.chain.receipts.order_by("seq"))
    assert answer != judge
    assert f"Answers, paid by the runner {answer} Judge, paid by the house {judge}" in text(
        f"/arena/runs/{run.id}"
    )


def test_a_runs_verdicts_are_by_task_with_flaky_ones_marked(engine):
    run = sampled_run(engine, n1=1, n2=3)
    path = f"/arena/runs/{run.id}"
    assert "55.55% 5 of 9 answers" in text(path)
    assert "Tasks 3 Samples of each 3 Flaky tasks 1" in text(path)
    assert 'data-passed="5" data-total="9"' in html(path)
    assert re.findall(r"(?:✓ |✗ )?\d/3(?: flaky)?", text(path)) == ["✓ 3/3", "2/3 flaky", "✗ 0/3"]
    assert "What is 1 + 1? Failed in 1 of 3: equals 2" in text(path)
    assert all(receipt.request_id in html(path) for receipt in run.chain.receipts.all())
    for show, numbers in (("failed", ["2", "3"]), ("flaky", ["2"]), ("other", ["1", "2", "3"])):
        assert re.findall(r'id="task-(\d)"', html(f"{path}?show={show}")) == numbers


def test_pages_of_verdicts_turn_by_task(engine):
    run = sampled_run(engine, 28, n25=3, n26=1)
    assert "Model 26 27 28 adder 0/3 2/3 3/3" in text(f"{SUITE}?page=2")
    assert re.findall(r'title="Flaky">(.*?)<', html(f"{SUITE}?page=2")) == ["2/3"]
    assert re.findall(r'id="task-(\d+)"', html(f"/arena/runs/{run.id}?page=2")) == ["26", "27", "28"]


def test_a_failed_run_links_the_page_of_its_task(engine):
    engine.reply = lambda seen: REFUSAL if seen.prompt == "What is 26 + 1?" else add_up(seen)
    publish_suite(roster=["adder"], tasks=sums(28), samples=3)
    path = f"/arena/runs/{run_pass()[0].id}"
    assert "It stopped at task 27." in text(path)
    assert "page=2#task-27" in html(path)
    assert "1 What is 0 + 1? equals 1 ✓ 3/3" in text(path)


def test_progress_counts_answers():
    publish_suite(roster=["adder"], samples=3)
    [run] = passes.start()[1]
    Chain.objects.update(verdicts=4)
    assert "4 of 9 answers done, 3 for each task" in text(f"/arena/runs/{run.id}")


def test_a_historys_interval_is_that_of_its_tasks(engine):
    sampled_run(engine, n1=1, n2=3)
    [mark] = by_model(Suite.objects.get())[0]["chart"]["marks"]
    assert tuple(mark["ci95_bps"]) == wilson_bps(5, 9, 3) != wilson_bps(5, 9)
    assert f'd="M184 {mark["y_low"]}V{mark["y_high"]}"' in html(SUITE)


def test_a_receipt_names_its_task_and_sample(engine):
    receipt = sampled_run(engine).chain.receipts.get(task_index=7)
    assert "Task 3 , sample 2 of 3 Call The model’s answer" in text(f"/receipts/{receipt.request_id}")


def test_scores_by_tag_stand_on_a_run_and_side_by_side_on_the_board(engine):
    engine.reply = lambda seen: "wrong" if (seen.model, seen.prompt[8]) == ("other", "1") else add_up(seen)
    publish_suite(roster=["adder", ModelFactory(id="other").id], tasks=tagged(4))
    other = run_pass()[1]
    assert "odd 50.00% 1 of 2 passed, 95% interval 9.45% to 90.55%" in text(f"/arena/runs/{other.id}")
    assert "adder other even 2 100 100 odd 2 100 50" in text(SUITE)
    assert re.findall(r'class="shade-(\d(?: best)?)"', html(SUITE)) == ["9", "9", "9 best", "5"]
    assert "other 50.00% 1 of 2 passed, 95% interval 9.45% to 90.55%" in text(f"{SUITE}?tag=odd")
    assert "Close the chart" not in text(f"{SUITE}?tag=none")
    publish_suite()
    assert "odd 2 100 50" in text(f"{SUITE}?policy_version=1")
    assert "Scores by tag" not in text(SUITE)


def test_the_grid_of_tags_keeps_the_top_rows_and_the_largest_tags():
    counts = [[f"tag-{n:03}", 1, n + 1] for n in range(100)]
    grid = tag_grid([row(f"model-{n}", counts, rank=n % 15 + 1) for n in range(30)])
    assert [column["row"]["rank"] for column in grid["columns"]] == [*range(1, 11)] * 2
    assert [line["tag"] for line in grid["lines"]] == [f"tag-{n:03}" for n in range(40, 100)]
    assert (grid["columns_left_out"], grid["tags_left_out"]) == (10, 40)


def test_a_challenge_marks_a_best_score_only_among_runners_of_one_model(engine):
    ModelFactory(id="other")
    suite = publish_suite(tasks=tagged(4), challenge={"mode": "open"})
    entered(suite, AccountFactory(username="ann"))
    engine.reply = failing(n1=1)
    entered(suite, bob := AccountFactory(username="bob"))
    entered(suite, bob, "other")
    assert "ann adder bob adder bob other even 2 100 100 100 odd 2 100 50 100" in text(PAGE)
    assert " best" not in html(PAGE).partition("tag-grid")[2]
    assert "ann bob even 2 100 100 odd 2 100 50" in text(f"{PAGE}?model=adder")
    assert "shade-9 best" in html(f"{PAGE}?model=adder")


def test_rules_policy_and_card_show_all_that_is_sent(portal):
    Model.objects.update(parameters={"reasoning_effort": "low", "verbosity": "low"})
    publish_suite(challenge=PINNED, samples=2, extract=r"(\d+)", parameters={"verbosity": "high"})
    card = words(portal.post(f"{PAGE}/run", {"model": "adder", "payer": "credits"}))
    assert 'Parameters reasoning_effort: "low" , verbosity: "high"' in card
    for page in (text(SUITE), text(PAGE)):
        assert 'verbosity: "high" , and the pinned model’s own reasoning_effort: "low"' in page
        assert 'verbosity: "low"' not in page
    for page in (text(SUITE), text(PAGE), card):
        assert r"Each task is asked 2 times, and every answer counts. Extract Assertions see group 1" in page


def rerun_of(run, portal, jobs):
    page = f"/portal/reruns/{run.id}"
    started = portal.post(page, {"model": "adder", "ceiling_micro_usd": 10**7})
    jobs.run()
    return words(portal.get(started.url))


def test_a_rerun_compares_pass_counts(engine, portal, jobs):
    run = sampled_run(engine, n1=1, n2=3)
    assert "the same 3 tasks, 3 times each," in words(portal.get(f"/portal/reruns/{run.id}"))
    engine.reply = failing(n1=2, n2=3)
    page = rerun_of(run, portal, jobs)
    assert "2 of 3 tasks passed equally often" in page
    assert "0 passed more often in the rerun, and 1 more often as published" in page
    assert "2 differs odd What is 1 + 1? 2/3 flaky 1/3 flaky 1 even What is 0 + 1? ✓ 3/3 ✓ 3/3" in page


def test_a_failed_rerun_and_a_failed_attempt_say_what_went_wrong_and_where(engine, account, portal, jobs):
    suite = publish_suite(challenge=PINNED)
    run = entered(suite, account)
    engine.reply = lambda seen: REFUSAL if seen.prompt == "What is 1 + 1?" else add_up(seen)
    page = rerun_of(run, portal, jobs)
    assert f"{EvalRun.objects.get().chain.failure_message} It stopped at task 2." in page
    attempt = entered(suite, account)
    assert f"{attempt.chain.failure_message} It stopped at task 2." in words(portal.get(PAGE))


def test_users_text_stays_text_in_every_new_place():
    task = {
        "id": MARKUP,
        "tags": [MARKUP],
        "messages": [{"role": "user", "content": MARKUP}],
        "tools": [{"type": "function", "function": {"name": MARKUP, "description": MARKUP}}],
        "assertions": [{"type": "json_schema", "value": {"const": MARKUP}}],
    }
    settings = {"extract": MARKUP, "parameters": {"stop": MARKUP}, "samples": 2}
    publish_suite(roster=["adder", ModelFactory().id], tasks=[task], **settings)
    for path in (SUITE, f"{SUITE}?tag={MARKUP}", f"/arena/runs/{run_pass()[0].id}"):
        assert "<script>alert" not in html(path)
        assert MARKUP in text(path)


@pytest.mark.parametrize(
    "damage", [('\\"messages\\"', '\\"turns\\"'), ('\\"function\\":', '\\"f\\":'), ('{\\"name\\"', "{")]
)
def test_a_damaged_conversation_gets_a_warning(damage):
    add_judge()
    publish_suite(**support_suite())
    stored = TaskList.objects.get().canonical_tasks
    TaskList.objects.update(canonical_tasks=stored.replace(*damage))
    assert "no longer match their hash" in text(SUITE)


def test_no_page_asks_more_queries_for_more_rows_tags_or_samples(engine):
    paths = ["/", SUITE, f"/arena/runs/{sampled_run(engine).id}"]
    before = list(map(queries, paths))
    roster = ["adder", *(ModelFactory().id for _ in range(3))]
    publish_suite(roster=roster, tasks=[t | {"tags": [t["prompt"]]} for t in sums(6)], samples=4)
    paths[2] = f"/arena/runs/{run_pass()[0].id}"
    assert list(map(queries, paths)) == before
