"""Runs `sable eval` on providers' models, with each provider's address moved to the loopback engine."""

import json

import pytest

from tests.evals.commands import write
from tests.factories import sums

KEY = "a-key-of-no-usual-shape"
ON_EACH_API = ["openai:chat:gpt-6-luna", "openai:responses:gpt-6-luna", "anthropic:claude-haiku-5-5"]
REFUND = {
    "type": "function",
    "function": {
        "name": "refund",
        "description": "Refunds an order in full.",
        "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
    },
}


def refund(order, call_id="call_1"):
    function = {"name": "refund", "arguments": json.dumps({"order": order})}
    return {"id": call_id, "type": "function", "function": function}


AFTER_A_REFUND = {
    "messages": [
        {"role": "user", "content": "Refund order 12."},
        {"role": "assistant", "tool_calls": [refund(12)]},
        {"role": "tool", "tool_call_id": "call_1", "content": "Refunded 30 euros."},
    ],
    "assertions": [{"type": "no_tool_call"}, {"type": "contains", "value": "30"}],
}


@pytest.fixture
def evaluate(no_server, engine, monkeypatch, tmp_path):
    """The result has the first run's document as `run`."""
    root = engine.url.removesuffix("/v1")
    addresses = {"OPENAI_BASE_URL": engine.url, "ANTHROPIC_BASE_URL": root, "AZURE_OPENAI_ENDPOINT": root}
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"), KEY)
    for name, value in (addresses | keys).items():
        monkeypatch.setenv(name, value)

    def run(model, *flags, **suite):
        has_own_address = model.startswith(("openai:", "anthropic:", "azure:")) or "--base-url" in flags
        address = () if has_own_address else ("--base-url", engine.url)
        file = write(tmp_path, **{"cases": sums(1)} | suite)
        done = no_server(file, "--model", model, "--json", *address, *flags)
        done.run = next(iter(json.loads(done.out or "{}").get("runs", ())), None)
        done.said = " ".join((done.out + done.err).split())
        return done

    return run
