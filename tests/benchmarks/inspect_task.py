"""The workload as a task for Inspect, whose own interpreter runs a copy of this file beside config.json."""

import json
import re
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer


@scorer(metrics=[accuracy()])
def contains_and_matches():
    async def score(state, target):
        (text, pattern), answer = target.target, state.output.completion
        return Score(value=CORRECT if text in answer and re.search(pattern, answer) else INCORRECT)

    return score


@task
def sums():
    cases = json.loads(Path("config.json").read_text())["tests"]
    samples = [
        Sample(case["vars"]["prompt"], target=[check["value"] for check in case["assert"]]) for case in cases
    ]
    return Task(dataset=samples, scorer=contains_and_matches())
