import os
import secrets
import subprocess
import sys

import requests

from tests.deployment import eventually
from tests.engine import Raw, completion

BREAK_THE_SCORER = """
from evals.scoring import kinds, values
from sable.cli import main
kinds.KINDS["contains"] = kinds.AssertionKind(values.TEXT, lambda answer, value: int(answer))
main()
"""


def test_a_marker_in_every_answer_is_afterwards_in_no_table_log_or_file(deployment, loopback):
    marker = f"marker{secrets.token_hex(8)}"
    replies = {
        "plain": completion(f"{marker} \ud800", reasoning_content=marker, finish_reason=marker),
        "echoing": Raw({"error": {"message": marker, "code": marker}}, status=400),
        "garbled": Raw(b'{"choices": [' + marker.encode() + b"\xff", headers={"Retry-After": 0}),
    }
    loopback.reply = lambda seen: replies[seen.model]
    deployment.set_up(loopback.url, list(replies))
    tasks = [{"prompt": "Say it", "assertions": [{"type": "contains", "value": "marker"}]}]
    deployment.sable(
        "load_suite", deployment.write("s.json", {"slug": "s", "roster": list(replies), "tasks": tasks})
    )
    printed = [deployment.sable("arena_pass", "--json", code=3)]
    command = [sys.executable, "-c", BREAK_THE_SCORER, "arena_pass"]
    printed.append(subprocess.run(command, env=deployment.env, capture_output=True, text=True))
    assert "builtins.ValueError" in printed[-1].stderr

    token = deployment.json("account", "house", "--session")["session_token"]
    server = deployment.serve()

    def post(path, body, **headers):
        return requests.post(
            deployment.url + path, json=body, headers={"authorization": f"Bearer {token}", **headers}
        )

    for model in replies:
        shown = [
            post(
                "/v1/chat/completions",
                {"model": model, "messages": [{"role": "user", "content": "Hi"}], "stream": stream},
            )
            for stream in (False, True)
        ]
        suite = post("/v1/evals", {"name": "private", "model": model, "cases": tasks}).json()["id"]
        shown.append(post(f"/v1/evals/{suite}/run", {"include_output": True}))
        assert [marker in response.text for response in shown] == [model == "plain"] * 3
        calls = len(loopback.seen)
        post(f"/v1/evals/{suite}/run", {}, prefer="respond-async")
        eventually(lambda calls=calls: len(loopback.seen) > calls)
    server.terminate()
    server.wait()

    stored = [path.read_bytes() for path in deployment.folder.rglob("*") if path.is_file()]
    stored += [(done.stdout + done.stderr).encode() for done in printed]
    if os.environ.get("SABLE_TEST_DATABASE_URL"):
        stored.append(deployment.sable("dumpdata").stdout.encode())
    assert any(b"sable.receipt" in content for content in stored)
    assert not any(marker.encode() in content for content in stored)
