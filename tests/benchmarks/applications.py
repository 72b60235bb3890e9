"""What a function under test costs, from the command and from Python."""

import json
import sys
from statistics import median

from tests.benchmarks import workload
from tests.benchmarks.peers import promptfoo_run
from tests.benchmarks.rig import expect, metered
from tests.benchmarks.table import Figure
from tests.deployment import Deployment

APP = """
import time

def answer(question):
    number = int(question.split()[2])
    return "I cannot say." if number % 10 == 9 else f"The answer is {number + 1}."

def slow(question):
    time.sleep(DELAY_S)
    return answer(question)

def call_api(prompt, options, context):
    return {"output": answer(prompt)}

def get_assert(output, context):
    return output.endswith(f" {context['vars']['sum']}.")
"""
FROM_PYTHON = """
import json, time
times = [time.perf_counter()]
import sable
sable.evaluate
times.append(time.perf_counter())
import app
cases = [{"input": "What is 1 + 1?", "vars": {"sum": 2}, "assertions": [app.get_assert]}] * 3
for _ in range(21):
    sable.evaluate(cases, target=app.answer).assert_ok()
    times.append(time.perf_counter())
print(json.dumps([later - earlier for earlier, later in zip(times, times[1:])]))
"""


def functions(rig):
    count, folder, delay_s = rig.sizes.tasks, rig.new_folder(), rig.sizes.long_delay_ms / 1000
    (folder / "app.py").write_text(f"DELAY_S = {delay_s}{APP}")
    with Deployment(folder, DATABASE_URL="") as site:
        _sable_eval(site, "answer", 10)  # makes its database, as promptfoo's is made
        ours = median(_sable_eval(site, "answer", count) for _ in range(rig.sizes.repeats))
        measure = f"{count:,} cases on a Python function with a `python` check, whole process"
        yield Figure(measure, "s", ours, "promptfoo", _promptfoo_s(rig, folder, count), 0.2)

        measure = f"The same, if the function takes {delay_s * 1000:,.0f} ms"
        yield Figure(measure, "s", _sable_eval(site, "slow", count), "one at a time", count * delay_s)

        _, output = metered([sys.executable, "-c", FROM_PYTHON], folder=folder, env=site.env)
    importing, first, *later = (1000 * seconds for seconds in json.loads(output))
    yield Figure("`import sable`, with its API", "ms", importing, "limit", 50, 1)
    yield Figure("`sable.evaluate` on 3 cases, after the first", "ms", median(later), "limit", 100, 1)
    yield Figure("The first `sable.evaluate`", "ms", first, "a later one", median(later))


def _sable_eval(site, function, count):
    check = {"type": "python", "value": "app.py:get_assert"}
    cases = [
        {"input": workload.prompt(n), "vars": {"sum": n + 1}, "assertions": [check]} for n in range(count)
    ]
    (site.folder / "cases.json").write_text(json.dumps(cases))
    flags = [
        "--target",
        f"app.py:{function}",
        "--allow-code",
        "--min-pass-rate",
        "0",
        "--python",
        sys.executable,
    ]
    command = [sys.executable, "-m", "sable", "eval", "cases.json", *flags]
    cost, output = metered(command, folder=site.folder, env=site.env)
    expect(
        f"the score in Sable's table:\n{output[-1000:]}",
        f" {workload.passes_among(count)}/{count} " in output,
        True,
    )
    return cost.wall_s


def _promptfoo_s(rig, folder, count):
    if not rig.peers.promptfoo:
        return None
    for size in (10, count):
        config = {
            "prompts": ["{{prompt}}"],
            "providers": ["file://app.py"],
            "defaultTest": {"assert": [{"type": "python", "value": "file://app.py"}]},
            "tests": [{"vars": {"prompt": workload.prompt(n), "sum": n + 1}} for n in range(size)],
        }
        (folder / "config.json").write_text(json.dumps(config))
        cost = promptfoo_run(rig.peers.promptfoo, folder, size, PROMPTFOO_PYTHON=sys.executable)
    return cost.wall_s
