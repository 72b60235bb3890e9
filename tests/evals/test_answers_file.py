"""`--answers`, and the flags that give a model its settings."""

import json
import threading
from itertools import count

import pytest

from evals.models import Revision, RevisionIndex
from tests.engine import add_up, completion
from tests.evals.commands import either_way, no_server, write, write_rows  # noqa: F401
from tests.factories import sums

# ruff: noqa: F811


@pytest.fixture
def evaluate(no_server, engine, tmp_path):
    """Gives the command's result, its first run, and the prompts that the models were sent."""

    def run(cases, *flags, answers="answers.jsonl", **suite):
        engine.seen.clear()
        file = write(tmp_path, cases=cases, **suite)
        done = no_server(
            file, "--model", "a", "--base-url", engine.url, "--answers", answers, "--json", *flags
        )
        done.run = json.loads(done.out).get("runs", [None])[0]
        done.asked = sorted(seen.prompt for seen in engine.seen if not seen.judge_marker)
        return done

    return run


def lines_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_a_changed_assertion_asks_only_the_judge_and_a_changed_case_asks_once(evaluate, engine, tmp_path):
    cases = sums(4)
    assert len(evaluate(cases).asked) == 4
    assert sorted(line["output"] for line in lines_in(tmp_path / "answers.jsonl")) == ["1", "2", "3", "4"]
    cases[0]["assertions"] = [{"type": "equals", "value": "9"}]
    cases[1]["assertions"] = [{"type": "rubric", "value": "Right"}]
    again = evaluate(cases, "--judge", "j")
    assert (again.asked, len(engine.seen), again.run["passed"], again.run["reused"]) == ([], 1, 3, 4)
    cases[2]["prompt"] = "What is 1 + 2?"
    assert evaluate(cases[::-1], "--judge", "j").asked == ["What is 1 + 2?"]
    assert len(lines_in(tmp_path / "answers.jsonl")) == 5


@pytest.mark.parametrize(
    "flags",
    [
        ("--temperature", "0.5"),
        ("--max-tokens", "77"),
        ("--extra-body", '{"top_k": 3}'),
        ("--header", "X-Release: canary"),
        ("--omit", "temperature"),
    ],
)
def test_another_request_is_asked_anew(evaluate, flags):
    evaluate(sums(1))
    assert len(evaluate(sums(1), *flags).asked) == 1
    assert evaluate(sums(1), *flags).asked == []


def test_each_model_sample_and_repeated_case_keeps_its_own_answer(evaluate, engine):
    numbers = count()
    engine.reply = lambda seen: str(next(numbers))
    flags, twins = ("--model", "b", "--samples", 3, "--show-output"), sums(1) * 2

    def outputs():
        runs = json.loads(evaluate(twins, *flags).out)["runs"]
        return [result["output"] for run in runs for result in run["results"]]

    assert len(set(first := outputs())) == 12
    assert (outputs(), engine.seen) == (first, [])


def test_a_reused_answer_is_free_and_keeps_its_calls_cost_and_latency(
    no_server, engine, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    engine.reply = completion(None, finish_reason="tool_calls", tool_calls=[call])
    checks = [{"type": "tool_call", "value": "refund"}, {"type": "max_cost_usd", "value": "0.000001"}]
    tools = [{"type": "function", "function": {"name": "refund"}}]
    file = write(tmp_path, cases=[{"input": "Hi", "assertions": checks}], tools=tools, max_tokens=99)
    flags = ("--model", "openai:gpt-4o", "--base-url", engine.url, "--answers", "a.jsonl", "--json")
    first, second = (
        json.loads(no_server(file, *flags, *more).out)["runs"][0]
        for more in ([], ["--max-cost-usd", "0.000001"])
    )
    assert (first["cost_micro_usd"] > 0, second["cost_micro_usd"], len(engine.seen)) == (True, 0, 1)
    for key in ("failed_assertions", "latency_ms", "finish_reason"):
        assert second["results"][0][key] == first["results"][0][key]
    assert [each["type"] for each in second["results"][0]["failed_assertions"]] == ["max_cost_usd"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line[:40],
        lambda line: b"\xff\xfe",
        lambda line: b"[1]",
        lambda line: json.dumps(json.loads(line) | {"output": "edited"}).encode(),
    ],
)
def test_a_damaged_line_is_named_and_asked_again(evaluate, tmp_path, damage):
    evaluate(sums(3))
    *whole, last = (path := tmp_path / "answers.jsonl").read_bytes().splitlines()
    path.write_bytes(b"\n".join([*whole, damage(last)]))
    again = evaluate(sums(3))
    assert (len(again.asked), again.run["passed"], "line 3 is damaged" in again.err) == (1, 3, True)
    assert evaluate(sums(3)).asked == []


def test_a_file_that_an_editor_saved_is_read_all_the_same(evaluate, engine, tmp_path):
    engine.reply = "café \u2028 1"
    evaluate(sums(2))
    path = tmp_path / "answers.jsonl"
    spaced = [json.dumps(line, sort_keys=True) for line in lines_in(path)]
    path.write_text("\r\n\r\n".join(spaced), encoding="utf-8-sig")
    again = evaluate(sums(2))
    assert (again.asked, "damaged" in again.err) == ([], False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "Mine\n"),
        ("other.jsonl", '{"input": "Hi", "output": "Hello"}\n'),
        ("notes.jsonl", "Mine\n"),
    ],
)
def test_another_kind_of_file_is_left_alone(evaluate, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    refused = evaluate(sums(1), answers=name)
    assert (refused.code, refused.asked, (tmp_path / name).read_text()) == (2, [], text)


@pytest.mark.parametrize(
    "flags",
    [
        ("--extra-body", '{"max_tokens": 9}'),
        ("--extra-body", "[1]"),
        ("--header", "sk-secret"),
        ("--header", "A: sk-secret\nB: 2"),
        ("--header", "A: 1", "--header", "a: 2"),
        ("--temperature", "3"),
        ("--timeout", "0"),
    ],
)
def test_a_wrong_setting_is_refused_by_name_and_no_secret_is_repeated(evaluate, flags):
    refused = evaluate(sums(1), *flags)
    assert (refused.code, refused.asked) == (2, [])
    assert (flags[0] in refused.err, "sk-secret" in refused.err) == (True, False)


def test_flags_stand_in_for_the_files_settings(evaluate, engine):
    flags = ("--max-tokens", 70, "--temperature", "null", "--header", "X-Team: a", "--extra-body", '{"k": 1}')
    evaluate(sums(1), *flags, max_tokens=9, temperature=1, variants=[{"name": "hot", "temperature": 2}])
    [seen] = engine.seen
    assert (seen.body["max_tokens"], seen.body["k"], seen.headers["x-team"]) == (70, 1, "a")
    assert "temperature" not in seen.body


def test_a_commands_variants_are_asked_together(either_way, engine, tmp_path):
    together = threading.Barrier(6)
    engine.reply = lambda seen: (together.wait(20), add_up(seen))[1]
    variants = [{"name": name, "system": name} for name in "abc"]
    done = either_way(write(tmp_path, cases=sums(2), variants=variants), "--json")
    assert [(run["variant"], run["passed"]) for run in json.loads(done.out)["runs"]] == [
        (name, 2) for name in "abc"
    ]


def test_concurrency_is_the_most_for_all_models_at_one_address(evaluate, engine):
    in_flight, most, pair = [], [], threading.Barrier(2)

    def reply(seen):
        in_flight.append(seen)
        pair.wait(20)
        most.append(len(in_flight))
        in_flight.remove(seen)
        return add_up(seen)

    engine.reply = reply
    assert evaluate(sums(6), "--model", "b", "--model", "c", "--concurrency", 2).code == 0
    assert max(most) == 2


def test_the_home_keeps_one_copy_of_cases_for_all_models_and_settings(no_server, engine, tmp_path):
    file = write_rows(tmp_path, range(5), variants=[{"name": "a"}])
    models = ["--base-url", engine.url, "--model", "a", "--model", "b", "--model", "c", "--json"]
    for more in ([], [], ["--max-tokens", 50]):
        runs = json.loads(no_server(file, *models, *more).out)["runs"]
        assert [(run["passed"], len(run["tags"])) for run in runs] == [(5, 2)] * 3
    assert ({run["revision"] for run in runs}, Revision.objects.exclude(canonical_tasks="").count()) == (
        {2},
        1,
    )
    engine.reply = lambda seen: "none" if "3" in seen.prompt else "1"
    RevisionIndex.objects.update(edition="outdated")
    runs = json.loads(
        no_server(write_rows(tmp_path, range(5), "Add 1 to {{ a }}.", variants=[{"name": "a"}]), *models).out
    )["runs"]
    assert [run["broken"] for run in runs] == [[3]] * 3
    assert Revision.objects.exclude(canonical_tasks="").count() == 2


def test_cases_with_one_input_never_share_an_answer(evaluate, engine, tmp_path):
    numbers = count()
    engine.reply = lambda seen: str(next(numbers) % 2)  # right every other time
    twins = sums(1) * 10
    evaluate(twins[:1])
    whole = evaluate(twins)
    assert (len(whole.asked), whole.run["passed"]) == (9, 5)
    assert evaluate([*sums(3)[1:], *twins]).asked == [case["prompt"] for case in sums(3)[1:]]
    first, *others = (tmp_path / "answers.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "answers.jsonl").write_text("".join([first[:10] + "\n", *others]))
    assert len(evaluate(twins).asked) == 1


@pytest.mark.parametrize(
    ("header", "asked"),
    [
        ("x-portkey-config", 1),
        ("X-Portkey-Virtual-Key", 1),
        ("X-Author", 1),
        ("X-Api-Key", 0),
        ("Authorization", 0),
    ],
)
def test_only_a_credential_may_change_under_an_answer(evaluate, header, asked):
    evaluate(sums(1), "--header", f"{header}: one")
    assert len(evaluate(sums(1), "--header", f"{header}: other").asked) == asked


def test_a_higher_limit_asks_only_for_what_the_default_cut(evaluate, engine):
    engine.script(completion("Well,", finish_reason="length"), "2", "3")
    evaluate(sums(3), "--concurrency", 1)
    engine.reply = add_up
    again = evaluate(sums(3), "--max-tokens", 64_000)
    assert (len(again.asked), again.run["passed"]) == (1, 3)
