"""An HTTP service as the target of `sable eval`."""

import time

import pytest

from tests.engine import DROP, FakeEngine, Raw
from tests.evals.applications.conftest import CAPITALS, capitals
from tests.evals.applications.test_checks import GROUNDED, by_the_context
from tests.evals.applications.test_functions import stored_text


def city(seen):
    return next(city for land, city in CAPITALS.items() if land in str(seen.body))


@pytest.fixture
def service(engine):
    with FakeEngine(lambda seen: Raw({"output": city(seen)})) as server:
        yield server


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (lambda city: {"output": city, "id": 7}, "application/json"),
        (lambda city: f'"{city}"'.encode(), "application/json"),
        (lambda city: city.encode("utf-8-sig"), "text/plain"),
        (lambda city: city.encode("utf-16"), "text/plain; charset=utf-16"),
    ],
)
def test_by_default_it_is_sent_the_input_and_gives_its_output_or_its_body(evaluate, service, body, kind):
    service.reply = lambda seen: Raw(body(city(seen)), headers={"Content-Type": kind})
    done = evaluate("--target", service.url, "--show-output")
    assert [each["output"] for each in done.run["results"]] == list(CAPITALS.values())
    assert {"input": "Capital of Italy"} in [seen.body for seen in service.seen]
    assert done.run["model"] == service.url


def test_the_suite_gives_its_shapes(evaluate, service, engine):
    engine.reply = by_the_context
    reply = {"data": {"answer": "Paris", "sources": [{"text": "Paris is big."}]}, "usd": 0.002}
    service.reply = Raw(reply)
    question = 'Say "it",\n{{ 7 * 7 }} \\ é'
    request = {
        "q": "Q: {{ input }}",
        "k": 3,
        "chat": "{{ messages }}",
        "user": {"n": "{{ vars.n }}"},
        "on": True,
    }
    response = {"output": "data.answer", "context": "data.sources[*].text", "cost_usd": "usd"}
    cases = [{"input": question, "vars": {"n": 1.5}, "assertions": [GROUNDED]}]
    flags = ("--target", service.url, "--judge", "j", "--base-url", engine.url)
    done = evaluate(*flags, cases=cases, request=request, response=response)
    turns = [{"role": "user", "content": question}]
    assert service.seen[0].body == {
        "q": f"Q: {question}",
        "k": 3,
        "chat": turns,
        "user": {"n": 1.5},
        "on": True,
    }
    assert (done.verdicts, done.run["results"][0]["cost_micro_usd"]) == ([True], 2000)


def test_a_conversation_is_sent_whole(evaluate, service):
    evaluate("--target", service.url, system="Be brief.")
    assert [turn["role"] for turn in service.seen[0].body["messages"]] == ["system", "user"]


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"request": {"q": "{{ question }}"}}, "it can use input, messages and vars.NAME"),
        ({"request": {"q": "{input}"}}, "is the same for every case"),
        ({"request": {"q": "{{ vars.plan }}"}}, "request, for case 1"),
        ({"request": {"q": "{{ input"}}, "not valid Jinja"),
        ({"response": {"output": "$.answer"}}, "is not JMESPath"),
        ({"response": {"answer": "answer"}}, "unknown key"),
    ],
)
def test_a_shape_that_cannot_work_is_refused_before_any_call(evaluate, service, shapes, words):
    done = evaluate("--target", service.url, **shapes)
    assert (done.code, service.seen, words in done.said) == (2, [], True)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Raw(b"Traceback: Madrid", 500), "answered 500"),
        (Raw({"detail": "Madrid"}, 422), "Check the suite's request"),
        (Raw(b"", 307, {"Location": "/elsewhere"}), "follows no redirect"),
        (Raw({"error": "Madrid is down"}), "answered with an error"),
        (Raw({"reply": "Madrid"}), "nothing where its output should be"),
        (Raw(b"<html>Madrid</html>"), "nothing where its output should be"),
        (Raw(b"\xff\xfe"), "not text"),
        (Raw(b"data: Madrid", headers={"Content-Type": "text/event-stream"}), "a stream"),
        (DROP, "broke off"),
        (None, "did not answer in time"),
    ],
)
def test_a_fault_is_a_failed_call_and_is_not_sent_again(evaluate, service, reply, words):
    def answer(seen):
        return (
            Raw({"output": city(seen)}) if "Spain" not in str(seen.body) else reply or time.sleep(5) or DROP
        )

    service.reply = answer
    done = evaluate(
        "--target", service.url, "--timeout", "2" if reply is None else "60", response={"output": "output"}
    )
    assert (done.code, done.run["failed_index"], done.verdicts, len(service.seen)) == (3, 1, [True, True], 3)
    assert words in done.said
    assert "Madrid" not in done.run["error_message"]


def test_a_missing_context_is_not_replaced_by_the_cases_own(evaluate, service, engine):
    flags = ("--target", service.url, "--judge", "j", "--base-url", engine.url)
    done = evaluate(*flags, cases=capitals(GROUNDED), context="An atlas.", response={"context": "sorces"})
    assert (done.code, engine.seen, "nothing at response.context" in done.said) == (3, [], True)


def test_a_busy_service_is_asked_again(evaluate, service):
    service.script(Raw(b"", 429, {"Retry-After": "0"}), Raw(b"", 503), Raw(b"Paris"))
    assert evaluate("--target", service.url, cases=capitals()[:1]).verdicts == [True]


def test_an_address_where_nothing_listens_is_named(evaluate, engine):
    with FakeEngine() as gone:
        pass
    done = evaluate("--target", gone.url)
    assert (done.code, f"{gone.url} was not reached" in done.said) == (2, True)


def test_headers_go_only_to_the_target_and_a_providers_key_never_does(evaluate, service, engine, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-providers-key")
    flags = (
        "--model",
        "openai:chat:gpt-6-luna",
        "--base-url",
        engine.url,
        "--target",
        f"{service.url}?key=hush",
    )
    done = evaluate(*flags, "--header", "Authorization: Bearer the-apps-key")
    assert {(seen.key, seen.path) for seen in service.seen} == {("the-apps-key", "/v1?key=hush")}
    assert {seen.key for seen in engine.seen} == {"the-providers-key"}
    assert not any(secret in done.out + done.err + stored_text() for secret in ("hush", "the-apps-key"))
    service.seen.clear()
    assert evaluate(*flags, "--header", "X-Key: the-providers-key").code == 2
    evaluate(*flags)
    assert {seen.key for seen in service.seen} == {""}


def test_a_password_in_the_address_is_refused_and_not_repeated(evaluate):
    done = evaluate("--target", "http://ann:hush@127.0.0.1:1/ask")
    assert (done.code, "hush" in done.out + done.err) == (2, False)


@pytest.mark.parametrize(
    ("reply", "response", "words"),
    [
        (Raw({"output": "Sorry.", "error": "down"}), {}, "answered with an error"),
        (
            Raw({"answer": "", "error": "down"}),
            {"output": "answer", "context": "x"},
            "answered with an error",
        ),
        (Raw(b"null"), {}, "or null"),
        (Raw(b"<!DOCTYPE html><p>Sign in"), {}, "a web page"),
        (Raw(b"", 204), {}, "answered 204"),
        (Raw({"output": "Hi", "toolCalls": [{"name": "f"}]}), {}, "tool_calls: toolCalls"),
        (Raw({"output": "Hi", "tool_calls": [{"name": "f"}]}), {"tool_calls": "cals"}, "is not read"),
        (Raw({"output": "Hi", "contexts": ["A page."]}), {}, "context: contexts"),
        (Raw({"output": "Hi", "a": {"b": [{"c": "A page."}]}}), {"context": "a.b[*].text"}, "has text"),
    ],
)
def test_a_reply_that_could_pass_unread_is_a_failed_call(evaluate, service, engine, reply, response, words):
    service.reply = reply
    cases = [
        {"input": "Hi", "context": "Old.", "assertions": [{"type": "not_tool_call", "value": "f"}, GROUNDED]}
    ]
    done = evaluate(
        "--target", service.url, "--judge", "j", "--base-url", engine.url, cases=cases, response=response
    )
    assert (done.code, engine.seen) == (3, [])
    assert words in done.said


def test_a_part_with_no_path_is_read_under_its_own_name(evaluate, service):
    service.reply = Raw({"answer": "Done.", "tool_calls": [{"name": "f"}], "context": [1, 2]})
    cases = [{"input": "Hi", "assertions": [{"type": "not_tool_call", "value": "f"}]}]
    assert evaluate("--target", service.url, cases=cases, response={"output": "answer"}).verdicts == [False]
