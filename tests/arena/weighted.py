"""A suite with weighted rubrics, on which the model that passes fewer tasks earns more points."""

import re

from tests.factories import ModelFactory, publish_suite, run_pass


def says(word, weight=1):
    return {"type": "rubric", "value": f"Says {word}", "weight": weight}


TASKS = [
    {"prompt": "Count.", "tags": ["long"], "assertions": [says(f"w{number}") for number in range(50)]},
    {
        "prompt": "Advise me.",
        "tags": ["advice"],
        "threshold": 0.8,
        "assertions": [says("rest", 0.1), says("water", 0.7), says("doctor", 0.2), says("leeches", -0.5)],
    },
    {
        "prompt": "How long may I return it?",
        "tags": ["advice"],
        "context": ["Returns are open for <b>thirty</b> days.", "Bring the receipt."],
        "assertions": [
            {"type": "grounded", "weight": 2},
            {"type": "contains", "value": "receipt"},
            {"type": "tool_call", "value": "refund", "weight": -1},
        ],
    },
    {"prompt": "Greet me.", "assertions": [says("hello", 2), says("friend"), says("idiot", -1)]},
]
ANSWERS = {
    # 98%, 80% (its threshold exactly), 2/3 and 2/3, so it passes one task.
    "steady": [" ".join(f"w{number}" for number in range(49)), "rest water", "thirty", "hello"],
    # Nothing to grade, 20% after a penalty, and then two in full.
    "spiky": ["", "water leeches", "thirty receipt", "hello friend"],
}


def reply(seen):
    if seen.model in ANSWERS:
        return ANSWERS[seen.model][[task["prompt"] for task in TASKS].index(seen.prompt)]
    marker, answer = re.search(r"^BEGIN (\w+)\n(.*)\nEND \1$", seen.prompt, re.M | re.S).groups()
    words = re.findall(r"^Rubric \d+ is:\nSays (\w+)$", seen.prompt, re.M)
    if not words:
        return f"VERDICT {marker} {'PASS' if 'thirty' in answer and 'thirty</b>' in seen.prompt else 'FAIL'}"
    verdicts = ("PASS" if word in answer.split() else "FAIL" for word in words)
    return "\n".join(f"VERDICT {marker} {number} {each}" for number, each in enumerate(verdicts, 1))


def weighted_document(**changes):
    tools = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
    document = {"metric": "mean", "max_tokens": 300, "tasks": TASKS, "tools": tools, "roster": list(ANSWERS)}
    return document | changes


def weighted_runs(engine, **changes):
    """Steady's and spiky's."""
    engine.reply = reply
    ModelFactory(id="referee", is_judge=True)
    for name in ANSWERS:
        ModelFactory(id=name)
    publish_suite(**weighted_document(**changes))
    return sorted(run_pass(), key=lambda run: run.model, reverse=True)
