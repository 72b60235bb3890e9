from dataclasses import replace

import pytest

from catalogue.models import Guardrail
from evals.asking import requests
from evals.content import Settings, Task
from evals.scoring.assertions import Assertion
from receipts.models import Receipt
from sable.canonical import sha256_hex
from tests.factories import publish_suite, run_pass, sums


def test_a_request_has_the_system_text_first_and_only_the_options_that_are_set():
    task = Task("Hé?", (Assertion("contains", "x"),))
    request = requests.request_for(task, Settings(5, "0.5", "Be brief."))
    chat = request.chat()
    assert chat.messages == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hé?"}]
    assert (chat.max_tokens, chat.options, request.judge) == (5, {"temperature": 0.5}, None)
    assert (request.bound.prompt_tokens, request.bound.completion_tokens) == (9 + 4 + 64, 5)
    bare = requests.request_for(task, Settings(5, None))
    assert (bare.chat().options, bare.texts, bare.hashes) == ({}, ("Hé?",), (sha256_hex("Hé?"), None))


@pytest.fixture
def padded(monkeypatch, model, house):
    """Changes the request in the one place where it is made, and returns the prompt that results."""
    made, padding = requests.TaskRequest, " Please." * 100
    monkeypatch.setattr(
        requests, "TaskRequest", lambda task, *rest: made(replace(task, prompt=task.prompt + padding), *rest)
    )
    publish_suite(roster=["adder"], tasks=sums(1), max_tokens=10)
    return sums(1)[0]["prompt"] + padding


def test_the_call_the_hold_the_ceiling_and_the_hash_follow_the_one_request(padded, engine):
    [run] = run_pass()
    receipt = Receipt.objects.get().facts
    assert (engine.seen[0].prompt, receipt["task"]["prompt_sha256"]) == (padded, sha256_hex(padded))
    assert receipt["held_micro_usd"] == run.terms["ceiling_micro_usd"] == len(padded) + 64 + 2 * 10


def test_guardrails_read_the_one_request(padded, engine):
    Guardrail.objects.create(name="No pleading", pattern="Please")
    assert ([run.error_class for run in run_pass()], engine.seen) == (["guardrail_block"], [])
