"""Fixtures that run `sable eval` in this process, on a server or with none."""

import json
from types import SimpleNamespace

import pytest
from django.core.management import call_command

from catalogue.providers import PROVIDERS
from evals.client.local import home


@pytest.fixture
def no_server(account, monkeypatch, capsys, tmp_path):
    """The test's own database stands in for the command's home."""
    monkeypatch.setattr(home, "open_home", lambda: account)
    monkeypatch.chdir(tmp_path)
    variables = [name for each in PROVIDERS.values() for name in (*each.key_variables, each.address_variable)]
    for name in filter(None, ["SABLE_SESSION_TOKEN", "SABLE_JUDGE", *variables]):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, command="eval"):
        code = 0
        try:
            call_command(command, *map(str, arguments))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture(params=["on_a_server", "with_no_server"])
def either_way(request, engine, tmp_path, monkeypatch):
    """Runs a file on the model `adder`."""
    monkeypatch.chdir(tmp_path)
    if request.param == "with_no_server":
        run = request.getfixturevalue("no_server")
        return lambda *arguments: run(*arguments, "--model", "adder", "--base-url", engine.url)
    run = request.getfixturevalue("client_command")
    request.getfixturevalue("model")
    return lambda *arguments: run("eval", *arguments, "--model", "adder")


def write(folder, name="sums.json", **document):
    (folder / name).write_text(json.dumps(document))
    return name


def write_rows(folder, numbers, prompt="What is {{ a }} + 1?", **document):
    """A suite whose cases are made from rows, and have no ids."""
    rows = [f"{line},{n},{n + 1},{'odd' if n % 2 else 'even'}" for line, n in enumerate(numbers)]
    (folder / "rows.csv").write_text("\n".join(["line,a,sum,kind", *rows]))
    checks = [{"type": "regex", "value": "[0-9]"}]  # the same for all, so that it cannot pair them
    template = {"input": prompt, "tags": ["{{ kind }}"], "assertions": checks}
    return write(folder, data="rows.csv", template=template, **document)
