import json
import sys
from textwrap import dedent

import pytest

from tests.evals.commands import no_server, write  # noqa: F401

CAPITALS = {"France": "Paris", "Spain": "Madrid", "Italy": "Rome"}
KNOWS = f"CAPITALS = {CAPITALS}\ndef capital(question): return CAPITALS[question.split()[-1]]\n"


def capitals(*more_assertions):
    return [
        {"input": f"Capital of {land}", "assertions": [{"type": "answer", "value": city}, *more_assertions]}
        for land, city in CAPITALS.items()
    ]


@pytest.fixture
def evaluate(no_server, tmp_path):  # noqa: F811
    """`code` goes into app.py, after a function `capital` that answers the usual cases."""

    def run(*flags, code="", **suite):
        (tmp_path / "app.py").write_text(KNOWS + dedent(code))
        file = write(tmp_path, **{"cases": capitals()} | suite)
        done = no_server(file, "--json", "--python", sys.executable, *flags)
        done.runs = json.loads(done.out).get("runs", [])
        done.run, done.said = next(iter(done.runs), None), " ".join(done.err.split())
        done.verdicts = [each["passed"] for each in done.run["results"]] if done.run else None
        return done

    return run
