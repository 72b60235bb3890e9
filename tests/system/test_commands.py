import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version

from tests.engine import Raw, add_up
from tests.factories import sums
from tests.needs import ROOT


def test_set_up_is_private_repeatable_and_tied_to_one_secret(deployment):
    assert "sable init" in deployment.sable("account", "early", code=2).stderr
    deployment.sable("init")
    secrets = (deployment.home / ".env").read_text()
    deployment.sable("init", SABLE_SECRET_KEY="")
    assert (deployment.home / ".env").read_text() == secrets
    assert {
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [deployment.home, *deployment.home.iterdir()]
    } == {0}
    assert "SABLE_SECRET_KEY" in deployment.sable("rotate_key", code=2, SABLE_SECRET_KEY="another").stderr
    (deployment.home / ".env").unlink()
    assert "SABLE_SECRET_KEY" in deployment.sable("init", code=2).stderr
    assert not (deployment.home / ".env").exists()


def test_an_operator_goes_from_nothing_to_a_pass(deployment, loopback):
    deployment.set_up(loopback.url, ["adder", "broken"], from_nothing=True)
    loopback.reply = lambda seen: Raw(status=401) if seen.model == "broken" else add_up(seen)
    account = deployment.json("account", "ada", "--credit-usd", "0.25", "--session", "--api-key")
    assert (account["balance_micro_usd"], account["session_token"][:5], account["api_key"][:9]) == (
        250_000,
        "sess_",
        "sk-sable_",
    )
    file = deployment.write("suite.json", {"tasks": sums(2), "max_tokens": 256})
    assert (
        deployment.json("load_suite", file, "--slug", "sums", "--roster", "adder, broken")["policy_version"]
        == 1
    )
    assert deployment.json("arena_pass", "--dry-run") == {"ceiling_micro_usd": 4 * 768, "runs": []}
    deployment.sable("arena_pass", code=2, SABLE_PASS_CEILING_USD="0.003")
    deployment.sable("arena_pass", code=2, SABLE_HOUSE_ACCOUNT="")
    deployment.sable("arena_pass", code=2, SABLE_SECRET_KEY="another")
    assert "finishing" not in deployment.sable("arena_pass", "--dry-run").stdout
    assert not loopback.seen
    runs = deployment.json("arena_pass", code=3)["runs"]
    assert [(run["passed"], run["error_class"]) for run in runs] == [(2, None), (None, "upstream_auth")]
    assert "2/2" in deployment.sable("arena_pass", "--model", "adder").stdout
    assert deployment.json("check_books") == {"ok": True, "findings": [], "live_holds": 0}


def test_a_mistake_gets_a_short_message_and_exit_code_2(deployment):
    deployment.initialise()
    suite = deployment.write("suite.json", {"slug": "s", "tasks": [{"prompt": "p", "assertions": []}]})
    per_token = {"id": "m", "prompt_usd_per_mtok": "0.000003"}
    mistakes = [
        (["load_suite", suite], {}, "tasks[0]"),
        (["load_suite", "missing.yaml"], {}, "missing.yaml"),
        (["account", "ada", "--credit-usd", "lots"], {}, "--credit-usd"),
        (["account", "not a name"], {}, "NAME"),
        (["account", "0x" + "ab" * 20, "--credit-usd", "5"], {}, "must sign in first"),
        (["init"], {"SABLE_PAGE_RATE": "600/month"}, "SABLE_PAGE_RATE"),
        (
            ["load_catalogue", deployment.write("c.json", {"models": [per_token]})],
            {},
            "for a million, write 3",
        ),
        (["serve", "--bind", "8000"], {}, "HOST:PORT"),
        (["arena_pas"], {}, "arena_pass"),
        (["init"], {"SABLE_MARGIN_BPS": "1.5"}, "SABLE_MARGIN_BPS"),
        (["init"], {"SABLE_PASS_SCHEDULE": "nightly"}, "SABLE_PASS_SCHEDULE"),
        (["init"], {"DATABASE_URL": "mysql://127.0.0.1/sable"}, "DATABASE_URL"),
    ]
    for arguments, settings, named in mistakes:
        message = deployment.sable(*arguments, code=2, **settings).stderr
        assert named in message
        assert "Traceback" not in message


def test_a_suite_with_no_slug_or_roster_is_told_which_flag_gives_one(deployment, loopback):
    deployment.set_up(loopback.url, ["adder"])
    file = deployment.write("suite.json", {"tasks": sums(1)})
    assert "--slug" in deployment.sable("load_suite", file, code=2).stderr
    loaded = deployment.sable("load_suite", file, "--slug", "sums")
    assert "1 task," in loaded.stdout
    assert "--roster" in loaded.stderr
    assert "--roster" in deployment.sable("arena_pass", code=2).stderr
    assert not deployment.sable("load_suite", file, "--slug", "sums", "--roster", "adder").stderr


def test_the_version_is_sables_and_not_djangos(deployment):
    assert deployment.sable("--version").stdout == f"sable {version('sable-arena')}\n"


def test_a_reader_that_leaves_early_causes_no_traceback(deployment):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "sable", "init"]
    done = subprocess.run(command, env=deployment.env, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (3, "")


def test_manage_py_is_the_same_program(deployment):
    command = [sys.executable, ROOT / "manage.py", "--help"]
    assert subprocess.check_output(command, text=True) == deployment.sable("--help").stdout


def test_an_https_deployment_passes_djangos_checks(deployment):
    deployment.initialise()
    checked = deployment.sable(
        "check", "--deploy", "--fail-level=WARNING", SABLE_PUBLIC_URL="https://sable.test"
    )
    assert "no issues" in checked.stdout


def test_a_list_flag_adds_up_and_a_pass_names_what_it_was_asked_for_and_cannot_run(deployment, loopback):
    deployment.set_up(loopback.url, ["a", "b", "c", "d"])
    file = deployment.write("suite.json", {"tasks": sums(1)})
    deployment.sable(
        "load_suite", file, "--slug", "sums", "--roster", "a", "--roster", "b,c", "--roster", "a"
    )
    deployment.sable("load_suite", file, "--slug", "idle")
    assert [run["model"] for run in deployment.json("arena_pass")["runs"]] == ["a", "b", "c"]
    asked = ["--suite", "sums", "--suite", "idle", "--model", "a", "--model", "d"]
    done = deployment.sable("arena_pass", *asked, code=3)
    assert "sums  a  1/1" in done.stdout
    assert ("Skipped idle:" in done.stderr, "Skipped d:" in done.stderr) == (True, True)


def test_a_database_outside_the_home_is_private_and_refused_once_a_later_release_has_it(deployment):
    path = deployment.folder / "elsewhere.sqlite3"
    deployment.sable("init", DATABASE_URL=f"sqlite:///{path}")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO django_migrations VALUES (9999, 'arena', '0999_later', '2030-01-01')")
    for command in ("init", "check_books"):
        assert "A later release" in deployment.sable(command, code=2, DATABASE_URL=f"sqlite:///{path}").stderr
