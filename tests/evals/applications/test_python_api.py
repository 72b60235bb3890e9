"""`sable.evaluate`, with its real child process."""

import asyncio
import contextvars
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from textwrap import dedent

import pytest
from django.db import transaction

import sable
from catalogue.models import Guardrail
from evals.client.flags import add_flags
from evals.results.case_results import SampleResult
from evals.results.run_result import RunResult
from sable.python import child
from sable.python.evaluating import Options
from tests.engine import FakeEngine
from tests.evals.applications.conftest import CAPITALS, capitals

pytestmark = pytest.mark.services


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SABLE_HOME", str(folder := tmp_path_factory.mktemp("home")))
        patch.delenv("SABLE_SESSION_TOKEN", raising=False)
        yield folder
        child._dismiss_all()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capital(question):
    return CAPITALS[question.split()[-1]]


def python(source, **keys):
    return subprocess.run([sys.executable, "-c", dedent(source)], capture_output=True, text=True, **keys)


def test_every_flag_is_an_option_and_every_field_is_the_runs_own():
    add_flags(parser := ArgumentParser())
    assert vars(parser.parse_args(["f"])).keys() - {"file"} == Options.__annotations__.keys() - {"name"}
    for ours, own, added in ((sable.Run, RunResult, "traceback"), (sable.Sample, SampleResult, "input")):
        assert {each.name for each in fields(ours)} - {each.name for each in fields(own)} == {added}


def test_importing_it_loads_neither_django_nor_the_apps():
    done = python(
        "import sable, sys; sable.evaluate; print({'django', 'evals', 'catalogue'} & {*sys.modules})"
    )
    assert done.stdout == "set()\n"


def test_closures_serve_as_the_target_and_as_checks():
    asked = []

    def target(question, vars):
        asked.append(question)
        return {"output": capital(question), "context": [vars["source"]]}

    cases = [
        {
            "input": f"Capital of {land}",
            "vars": {"source": "An atlas."},
            "assertions": [
                lambda output, city=city: output == city,
                {
                    "type": "python",
                    "value": lambda _, context: context["context"] == ["An atlas."],
                    "weight": 3,
                },
            ],
        }
        for land, city in (CAPITALS | {"Italy": "Milan"}).items()
    ]
    result = sable.evaluate(cases, target=target)
    [run] = result.runs
    assert (bool(result), run.model, run.pass_rate, len(asked)) == (False, f"{__name__}:target", 2 / 3, 3)
    assert [(each.output, each.points_bps) for each in run.results][1:] == [
        ("Madrid", 10_000),
        ("Rome", 7_500),
    ]
    with pytest.raises(AssertionError, match=r"(?s)2 of 3 passed.*Case 3: Capital of Italy.*\| Rome"):
        result.assert_ok()
    sable.evaluate(cases, target=target, min_pass_rate=0.6).assert_ok()
    sable.evaluate(cases, target=target, min_pass_rate=0).assert_ok()


def test_a_file_is_gated_against_a_saved_result_or_a_label(tmp_path):
    (file := tmp_path / "-cases.csv").write_text(
        "question,answer\nCapital of France,Paris\nCapital of Italy,Rome\n"
    )
    first = sable.evaluate("-cases.csv", target=capital, label="main", report=tmp_path / "r.html")
    (tmp_path / "main.json").write_text(json.dumps(first.document))
    assert "output" not in first.document["runs"][0]["results"][0]
    assert (tmp_path / "r.html").exists()
    for baseline in ("main", tmp_path / "main.json"):
        worse = sable.evaluate(file, target=lambda _: "Paris", baseline=baseline)
        assert (worse.ok, worse.runs[0].broken) == (False, [1])


def test_a_whole_suite_runs_on_a_model_beside_functions_with_todays_environment(monkeypatch):
    with FakeEngine(lambda seen: "Paris") as engine:
        for key in ("first-key", "second-key"):
            monkeypatch.setenv("ENGINE_KEY", key)
            reach = {"base_url": engine.url, "api_key_env": "ENGINE_KEY", "header": {"X-Team": "search"}}
            suite = {"metric": "mean", "cases": capitals()}
            result = sable.evaluate(suite, model="m", target=[capital, str], temperature=None, **reach)
            assert (engine.seen[-1].key, engine.seen[-1].headers["x-team"]) == (key, "search")
    assert "temperature" not in engine.seen[-1].body
    assert [(run.model.rpartition(":")[2], run.mean_points_bps) for run in result.runs] == [
        ("m", 3333),
        ("capital", 10_000),
        ("str", 0),
    ]


@pytest.mark.parametrize(
    ("cases", "options", "words"),
    [
        ("nowhere.csv", {}, "cannot read"),
        ([], {}, "has none"),
        ([{"input": "Hi"}], {}, "no assertions"),
        ([{"input": object()}], {}, "not JSON serializable"),
        (capitals(), {"min_pass_rate": 2}, "a share from 0 to 1"),
        (capitals(), {"min_pass": 1}, "no option min_pass"),
        (capitals(), {"model": capital}, "a function can be a target"),
        (capitals(), {"resume": "yes"}, "--resume"),
        (capitals({"type": "python", "value": "os:system"}), {}, "--allow-code"),
        (capitals({"type": "grounded"}), {}, "--judge"),
    ],
)
def test_a_refusal_raises_and_calls_nothing(cases, options, words):
    asked = []
    with pytest.raises(sable.Error, match=words):
        sable.evaluate(cases, target=asked.append, **options)
    assert asked == []


@pytest.mark.parametrize("concurrency", [None, 1])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (sys.exit, "SystemExit"),
        (lambda: pytest.fail("Not this."), "Not this."),
        (lambda: time.sleep(30), "It was stuck here"),
        (lambda: any(False for _ in iter(int, 1)), "It was stuck here"),
    ],
)
def test_a_fault_is_a_failed_call_with_its_traceback(fault, words, concurrency):
    def target(question):
        return fault() if "Spain" in question else capital(question)

    result = sable.evaluate(capitals(), target=target, timeout=2, concurrency=concurrency)
    [run] = result.runs
    assert (run.pass_rate, run.failed_index, len(run.results)) == (None, 1, 2)
    with pytest.raises(AssertionError, match=f"(?s)Case 2: Capital of Spain.*{words}"):
        result.assert_ok()
    assert __file__ in run.traceback


def test_slow_functions_overlap_and_see_the_callers_context():
    (tenant := contextvars.ContextVar("tenant")).set("ours")
    together = threading.Barrier(30, timeout=20)

    def target(question):
        together.wait()
        return capital(question) * (tenant.get() == "ours")

    sable.evaluate(capitals(), target=target, samples=10).assert_ok()


def test_a_fixture_that_belongs_to_the_callers_thread_works():
    database = sqlite3.connect(":memory:")
    sable.evaluate(
        capitals(), target=lambda q: database.execute("select ?", [capital(q)]).fetchone()[0]
    ).assert_ok()


def test_a_django_tests_own_rows_are_seen(db):
    async def later(question):
        return (await Guardrail.objects.aget()).name

    with transaction.atomic():
        Guardrail.objects.create(name="Paris", pattern="x")
        sable.evaluate(capitals()[:1], target=[lambda _: Guardrail.objects.get().name, later]).assert_ok()


def test_it_works_under_a_running_loop():
    async def target(question):
        return await asyncio.sleep(0, capital(question))

    async def main():
        own = asyncio.get_running_loop()

        async def on_this_loop(question):
            return capital(question) * (asyncio.get_running_loop() is own)

        blocking = sable.evaluate(capitals(), target=[target, lambda q: asyncio.run(target(q))])
        return blocking.ok, (await sable.evaluate_async(capitals(), target=on_this_loop)).ok

    with ThreadPoolExecutor() as pool:  # the browser's driver may have a loop running on this thread
        assert pool.submit(asyncio.run, main()).result() == (True, True)


def test_evaluations_may_nest():
    def target(question):
        return sable.evaluate(capitals(), target=capital, name="inner").runs[0].results[0].output

    sable.evaluate(capitals()[:1], target=target).assert_ok()


def test_in_a_notebook_it_shows_as_the_report(page):
    hostile = '"><script>parent.document.title = "run"</script>'
    result = sable.evaluate(capitals(), target=lambda _: hostile)
    page.set_content(f"<title>Notebook</title>{result._repr_html_()}")
    page.frame_locator("iframe").get_by_text(hostile).first.wait_for()
    assert page.title() == "Notebook"


def test_it_works_inside_another_django_project(tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/__init__.py").write_text("CITY = 'Paris'")
    (tmp_path / "celery.py").write_text("raise SystemExit('theirs')")
    (tmp_path / "theirs.py").write_text("SECRET_KEY = 'theirs'")
    source = f"""
        import django, evals, sable
        from django.conf import settings
        django.setup()
        result = sable.evaluate({capitals()[:1]}, target=lambda question: evals.CITY)
        print(result.ok, settings.SECRET_KEY, settings.INSTALLED_APPS)
    """
    theirs = {"DJANGO_SETTINGS_MODULE": "theirs", "DATABASE_URL": "mysql://theirs", "PYTHONWARNINGS": "error"}
    done = python(source, env=os.environ | theirs)
    assert (done.stdout, "Warning" in done.stderr) == ("True theirs []\n", False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_more_is_asked_once_the_caller_is_stopped(number):
    with FakeEngine(lambda seen: time.sleep(0.1) or "Paris") as engine:
        source = f"""
            import os, sable
            stop = lambda _: os.kill(os.getpid(), {int(number)}) or True
            cases = [{{"input": "Hi", "assertions": [stop]}}] * 500
            sable.evaluate(cases, model="m", base_url="{engine.url}", concurrency=2)
        """
        done = python(source, timeout=60)  # it returns when the child, too, has let go of standard error
    assert (done.returncode, len(engine.seen) < 50) == (-number, True)


def test_no_answer_is_kept_in_the_home(home):
    def target(question):
        if "Spain" in question:
            raise ValueError("Told" + "InATraceback")
        return {"output": "Told" + "InAnAnswer", "context": "Told" + "InAContext"}

    result = sable.evaluate(capitals(lambda _: {"pass": True, "reason": "Told" + "InAReason"}), target=target)
    assert str(result).count("ToldIn") >= 4
    assert not any(b"ToldIn" in path.read_bytes() for path in home.rglob("*") if path.is_file())
