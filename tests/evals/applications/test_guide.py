"""Follows "Test your application", with its files and commands as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.deployment import eventually, free_port
from tests.engine import FakeEngine
from tests.evals.applications.test_checks import context_shown
from tests.needs import ROOT

pytestmark = pytest.mark.services


def test_the_guide_works_as_it_is_written(tmp_path):
    guide = (
        (ROOT / "docs/guides/test-your-application.md").read_text().replace("8100", port := str(free_port()))
    )
    for name, content in re.findall(r"[Ss]ave [\w ]+ as `([\w.]+)`.*?```\w+\n(.*?)```", guide, re.DOTALL):
        (tmp_path / name).write_text(content)
    as_a_function, over_http, gate, from_pytest = re.findall(r"^(?:sable|pytest) .*", guide, re.MULTILINE)
    service, contexts = tmp_path / "helpdesk.py", []

    def judge(seen):
        contexts.append(context_shown(seen))
        return f"VERDICT {seen.judge_marker} PASS"

    with FakeEngine(judge) as engine:
        env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "SABLE_HOME": str(tmp_path / "home")}
        env |= {"SABLE_JUDGE": "openai:j", "OPENAI_BASE_URL": engine.url, "OPENAI_API_KEY": "a-key"}
        env["PYTHONDONTWRITEBYTECODE"] = "1"  # the edit below keeps the file's size, within one second

        def run(command):
            return subprocess.run(command.split(), cwd=tmp_path, env=env, capture_output=True, text=True)

        assert run(as_a_function).returncode == 0
        with subprocess.Popen([sys.executable, service], stderr=subprocess.DEVNULL) as server:
            try:
                eventually(lambda: requests.get(f"http://127.0.0.1:{port}", timeout=5).status_code)
                assert run(over_http).returncode == 0
            finally:
                server.terminate()
        assert contexts.count("You can return an item within 30 days.") == 2
        assert "2 passed" in run(from_pytest).stdout
        service.write_text(service.read_text().replace("max(", "min("))
        assert (run(gate).returncode, "3 broken" in run(from_pytest).stdout) == (1, True)
