"""The Verify button and the following of an open run, in Chromium."""

import json
from functools import partial

import pytest

from arena import passes
from arena.models import Run, TaskList
from catalogue.models import Model
from evals.models import Skill
from receipts import keys
from receipts.models import Chain, Receipt
from sable.canonical import compact_json, sha256_hex
from tests.arena.audit.staging import JUDGED, PINNED, RUBRIC_TASK, enter, put, rewrite_contract
from tests.arena.other_releases import writing_version_1, writing_version_2
from tests.arena.page_scenes import challenge_run, change_stored_tasks, failed_run, judged_run, scored_run
from tests.engine import add_up
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums
from tests.guards import guards_lifted
from tests.support_bot import support_bot, support_suite

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model", "house")]


def fails_at(step):
    return ["passed"] * step + ["failed"] + ["skipped"] * (5 - step)


def sign_again(receipt, **changes):
    """Rewrites a chain's last receipt as only the holder of the key could."""
    payload = compact_json(receipt.facts | changes)
    with guards_lifted():
        signature = keys.current_signer().sign(payload.encode())
        Receipt.objects.filter(pk=receipt.pk).update(payload=payload, signature=signature)
    Chain.objects.update(head=sha256_hex(payload))


def test_an_honest_row_verifies_after_a_key_rotation_and_a_suite_edit(engine, verify, page, live_server):
    scored_run(engine)
    keys.rotate_key()
    publish_suite(tasks=sums(4))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    conclusion, steps = verify()
    assert steps == ["passed"] * 6
    assert "give 2 of 3 (66.66%) for $0.00015" in conclusion
    assert all(url.startswith(f"{live_server.url}/") for url in asked)
    page.keyboard.press("Escape")
    assert page.locator("button:focus").inner_text() == "Verified"


def test_a_judged_run_verifies(verify):
    assert verify(f"/arena/runs/{judged_run().id}")[1] == ["passed"] * 6


def test_a_failed_run_verifies_as_having_no_score(engine, verify):
    conclusion, steps = verify(f"/arena/runs/{failed_run(engine).id}")
    assert steps == ["passed"] * 6
    assert "it has no score" in conclusion


def test_receipts_on_several_pages_all_count(verify):
    publish_suite(roster=["adder"], tasks=sums(1001), max_tokens=256)
    run_pass()
    assert "give 1,001 of 1,001 (100.00%)" in verify()[0]


def test_a_challenge_run_verifies_with_its_skill_or_with_it_withdrawn_but_not_with_another(account, verify):
    path = f"/arena/runs/{challenge_run(account, 'Add them.').id}"
    assert verify(path)[1] == ["passed"] * 6
    Skill.objects.update(text="Something else.")
    assert verify(path)[1] == fails_at(1)
    Skill.objects.update(text="", withdrawn=True)
    assert verify(path)[1] == ["passed"] * 6


def test_changed_tasks_fail(engine, verify):
    scored_run(engine)
    change_stored_tasks()
    assert verify()[1] == fails_at(0)


def test_a_changed_receipt_fails(engine, verify):
    scored_run(engine)
    receipt = Receipt.objects.get(passed=False)
    with guards_lifted():
        forged = receipt.payload.replace('"passed":false', '"passed":true')
        Receipt.objects.filter(pk=receipt.pk).update(payload=forged)
    conclusion, steps = verify()
    assert steps == fails_at(2)
    assert "does not match its signature" in conclusion


def test_a_dropped_receipt_fails(engine, verify):
    scored_run(engine)
    with guards_lifted():
        Receipt.objects.filter(seq=2).delete()
    assert verify()[1] == fails_at(3)


def test_a_well_signed_receipt_for_something_else_fails(engine, verify):
    last = scored_run(engine).chain.receipts.latest("seq")
    sign_again(last)
    assert verify()[1] == ["passed"] * 6
    for field in ("run_id", "index", "prompt_sha256", "system_sha256", "contract_sha256"):
        sign_again(last, task=last.facts["task"] | {field: "other"})
        assert verify()[1] == fails_at(4), field


def test_a_well_signed_invented_cost_fails(engine, verify):
    sign_again(scored_run(engine).chain.receipts.latest("seq"), cost_micro_usd=1)
    Run.objects.update(cost_micro_usd=101)
    assert verify()[1] == fails_at(4)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"passed": 3}, "give 2 of 3 (66.66%), but this page says 3 (100.00%)"),
        ({"cost_micro_usd": 1}, "add up to $0.00015, but this page says $0.000001"),
        ({"passed": None, "ending": "failed", "error_class": "cancelled"}, "Every task has a verdict"),
    ],
)
def test_a_changed_result_fails(engine, verify, change, complaint):
    run = scored_run(engine)
    Run.objects.update(**change)
    conclusion, steps = verify(f"/arena/runs/{run.id}")
    assert steps == fails_at(5)
    assert complaint in conclusion


def test_a_changed_document_fails_though_the_page_is_true(engine, verify, page, public):
    run = f"/v1/arena/runs/{scored_run(engine).id}"
    suite = f"/v1/arena/suites/{public.get(run).json()['suite']}?policy_version=1"
    signature = public.get(f"{run}/receipts").json()["data"][0]["signature"]
    lies = [
        (suite, "tasks.0.prompt", "Something harder", 0),
        (suite, "tasks_sha256", "0" * 64, 0),
        (run, "model", "other", 1),
        # The same bytes to a lenient decoder: the last character has bits to spare.
        (f"{run}/receipts?start=0", "data.0.signature", signature[:-1] + chr(ord(signature[-1]) + 1), 2),
        (run, "receipt_ids.0", "req_other", 3),
        (run, "score_bps", 10_000, 5),
        (run, "passed", 3, 5),
        (run, "cost_micro_usd", 1, 5),
        (run, "status", "failed", 5),
    ]
    served = {}

    def answer(route):
        document = served.get(route.request.url[route.request.url.index("/v1/") :])
        route.fulfill(json=document) if document else route.continue_()

    page.route("**/v1/arena/**", answer)
    outcomes = {}
    for path, field, value, _ in lies:
        served = {path: public.get(path).json()}
        put(served[path], field, value)
        outcomes[field] = verify()[1]
    assert outcomes == {field: fails_at(step) for _, field, _, step in lies}


def test_a_well_signed_contract_off_the_pinned_route_fails(account, verify):
    run = finish(enter(publish_suite(challenge=PINNED), account))
    assert verify(f"/arena/runs/{run.id}")[1] == ["passed"] * 6
    rewrite_contract(run, {"upstream_model": "a-larger-one"})
    assert verify(f"/arena/runs/{run.id}")[1] == fails_at(1)


def test_a_newer_contract_or_receipt_is_neither_passed_nor_failed(engine, verify, page):
    run = scored_run(engine)
    sign_again(Receipt.objects.get(seq=2), v=4)
    conclusion, steps = verify()
    assert steps == ["passed"] * 2 + ["skipped"] * 4
    assert "(newer_format)" in conclusion
    assert "Receipt 3 is in version 4" in conclusion
    page.keyboard.press("Escape")
    assert page.locator("button:focus").inner_text() == "Not checked"

    with guards_lifted():
        Receipt.objects.filter(seq=0).update(signature=Receipt.objects.get(seq=1).signature)
    assert verify()[1] == fails_at(2)

    unsigned = run.contract.replace('"v":3', '"v":4')
    Run.objects.update(contract=unsigned, contract_sha256=sha256_hex(unsigned))
    assert verify()[1] == fails_at(0)

    rewrite_contract(run, {"v": 4})
    conclusion, steps = verify()
    assert (steps, "(newer_format)" in conclusion) == (["skipped"] * 6, True)


def test_a_key_of_a_later_kind_spoils_no_other_run(engine, verify, page, public):
    scored_run(engine)
    served = public.get("/v1/receipts/pubkey").json()
    served["keys"].insert(0, {"key_id": "0" * 16, "public_key": "A" * 2000})
    page.route("**/pubkey", lambda route: route.fulfill(json=served))
    assert verify()[1] == ["passed"] * 6


def test_malformed_evidence_fails_but_an_outage_shows_nothing(engine, verify, page):
    scored_run(engine)
    page.route("**/receipts?*", lambda route: route.fulfill(body=json.dumps({"data": [7]})))
    assert verify()[1] == fails_at(2)
    page.route("**/receipts?*", lambda route: route.fulfill(status=503))
    conclusion, steps = verify()
    assert steps == ["passed"] * 2 + ["skipped"] * 4
    assert "nothing either way" in conclusion


@pytest.mark.parametrize(
    ("script", "lack"),
    [
        ("delete Crypto.prototype.subtle", "WebCrypto"),
        ("SubtleCrypto.prototype.importKey = () => Promise.reject(new Error())", "Ed25519"),
    ],
)
def test_a_browser_that_cannot_verify_says_so(engine, verify, page, script, lack):
    scored_run(engine)
    page.add_init_script(script)
    conclusion, steps = verify()
    assert steps == ["skipped"] * 6
    assert lack in conclusion
    assert "sable audit http://" in page.get_by_role("dialog").inner_text()


def test_an_open_runs_page_follows_it_to_its_score(page, live_server):
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    page.goto(f"{live_server.url}/arena/runs/{run.id}")
    assert "0 of 3 tasks done" in page.locator("#progress").inner_text()
    finish(run)
    assert page.locator(".score strong").inner_text() == "100.00%"


@pytest.fixture
def support_run(engine, model, house):
    engine.reply = support_bot()
    ModelFactory(id="referee", is_judge=True)
    Model.objects.update(parameters={"verbosity": "low"})
    publish_suite(**support_suite(roster=["adder"], challenge=PINNED))
    return run_pass()[0]


def test_a_run_with_turns_tools_and_samples_verifies_until_a_tool_is_changed(support_run, verify):
    conclusion, steps = verify()
    assert steps == ["passed"] * 6
    assert "give 5 of 6 (83.33%)" in conclusion
    TaskList.objects.update(canonical_tasks=TaskList.objects.get().canonical_tasks.replace("an order", "all"))
    assert verify()[1] == fails_at(0)


@pytest.mark.parametrize("sent", ['{"seed":8,"top_p":0.9,"verbosity":"low"}', '{"seed":7,"top_p":0.9}'])
def test_parameters_other_than_the_suites_and_the_pins_fail(support_run, verify, sent):
    rewrite_contract(support_run, {"settings.parameters": sent})
    assert verify()[1] == fails_at(1)


def test_a_false_score_by_tag_fails(support_run, verify):
    Run.objects.update(tag_counts=[["billing", 4, 4], ["tone", 2, 2], ["tools", 2, 2]])
    assert verify()[1] == fails_at(5)


@pytest.mark.parametrize(
    "writing",
    [writing_version_1, partial(writing_version_1, contract_version=2), writing_version_2],
    ids=["1", "2 under 1", "2"],
)
def test_a_run_in_an_earlier_version_verifies(verify, writing):
    ModelFactory(id="referee", is_judge=True)
    with writing():
        publish_suite(roster=["adder"], tasks=JUDGED)
        [run] = run_pass()
    assert (run.terms["v"] < 3, run.receipt_count, verify()[1]) == (True, 3, ["passed"] * 6)


def test_a_run_with_a_reference_a_system_text_and_an_empty_reply_verifies(engine, verify):
    ModelFactory(id="referee", is_judge=True)
    engine.reply = lambda seen: "" if seen.prompt == RUBRIC_TASK["prompt"] else add_up(seen)
    task = {"prompt": "1 + 1?", "assertions": [{"type": "reference", "value": "Två."}], "other_calls": True}
    publish_suite(roster=["adder"], tasks=[RUBRIC_TASK, task], system="Add.")
    [run] = run_pass()
    assert (run.passed, run.receipt_count, verify()[1]) == (1, 3, ["passed"] * 6)
