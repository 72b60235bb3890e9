"""Shorthand for writing a config, and for what it sends."""

import json

import pytest

from evals.suitefiles import Kind, read_suite
from sable.errors import InvalidInput

ASSERTION = {"type": "contains", "value": "x"}
TEST = {"vars": {"word": "a"}, "assert": [ASSERTION]}


def config(**keys):
    return json.dumps({"prompts": ["Say {{word}}"], "tests": [TEST], **keys})


def with_test(**keys):
    return config(tests=[TEST | keys])


def with_assertion(**keys):
    return with_test(**{"assert": [ASSERTION | keys]})


def load(content, kind=Kind.UNCHECKED, **options):
    return read_suite(content.encode(), "promptfooconfig.yaml", kind, **options)


def faults(content, kind=Kind.EVAL, **options):
    with pytest.raises(InvalidInput) as raised:
        load(content, kind, **options)
    return "\n".join(map(str, raised.value.faults))


def warnings(draft):
    return "\n".join(map(str, draft.warnings))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def prompts(draft):
    return [task.prompt for variant in draft.each_variant().values() for task in variant.tasks]


def messages(draft):
    return [
        task.asked.get("messages") or [{"role": "user", "content": task.prompt}]
        for variant in draft.each_variant().values()
        for task in variant.tasks
    ]
