"""No command drops a value in silence because its flag came twice."""

from argparse import _StoreAction

import pytest
from django.core.management import CommandError, call_command, get_commands, load_command_class

from arena.audit import command as audit
from arena.models import Suite
from sable.accounts.models import Account
from sable.management.base import SableCommand
from tests.evals.commands import no_server, write  # noqa: F401
from tests.factories import sums


def test_no_flag_of_any_command_is_left_to_keep_its_last_value():
    commands = {name: load_command_class(app, name) for name, app in get_commands().items()}
    ours = {name: command for name, command in commands.items() if isinstance(command, SableCommand)}
    assert {"eval", "rerun", "load_suite", "serve"} <= set(ours)
    actions = [action for name, each in ours.items() for action in each.create_parser("sable", name)._actions]
    assert [each.dest for each in actions if type(each) is _StoreAction and each.option_strings] == []


@pytest.mark.parametrize(
    "line",
    [
        "load_suite sums.json --slug a --slug b",
        "load_suite sums.json --slug a --sealed-until 2027-03-01 --sealed-until=2027-04-01",
        "account ada --credit-usd 5 --credit-usd 50",
        "account ada --credit-usd 5 --credit-usd 5",
        "account ada --credit-usd 0 --credit-usd 5",
        "eval sums.json --model a --baseline 12 --baseline 13",
        "eval sums.json --model a --base-url http://127.0.0.1:1 --model b --base-url http://127.0.0.1:2",
    ],
)
def test_two_values_for_one_flag_are_refused_before_anything_is_done(db, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, tasks=sums(1))
    with pytest.raises(CommandError, match="takes one value"):
        call_command(*line.split())
    assert (Suite.objects.count(), Account.objects.count()) == (0, 0)


def test_an_audit_of_two_runs_does_not_pass_on_the_second_alone(capsys):
    with pytest.raises(SystemExit, match="2"):
        audit.main(["docs/vectors/run.sable.jsonl", "--run", "run_a", "--run", "run_b"])
    assert "--run: takes one value" in capsys.readouterr().err


def test_a_script_may_override_a_number_or_repeat_a_value(no_server, engine, tmp_path):  # noqa: F811
    kept = [write(tmp_path, tasks=sums(5)), "--model", "adder", "--base-url", engine.url, "--limit", "1"]
    done = no_server(*kept, "--base-url", engine.url, "--limit", "3")
    assert (done.code, len(engine.seen)) == (0, 3)
    assert "--limit 3 overrides --limit 1." in done.err
