"""What `sable eval` costs with no server, on the very config that promptfoo is given."""

import sys
from functools import partial

from tests.benchmarks import workload
from tests.benchmarks.passes import promptfoo_cost, repeated
from tests.benchmarks.peers import promptfoo_eval, write_config
from tests.benchmarks.rig import expect, metered
from tests.benchmarks.table import Figure
from tests.deployment import Deployment

FIRST_CASES = 3


def one_command(rig):
    count, folder, program = rig.sizes.tasks, rig.new_folder(), rig.peers.promptfoo
    _sable_eval(rig, folder, 10)  # makes its database, as promptfoo's is made
    ours, peer = repeated(rig, count, lambda: _sable_eval(rig, folder, count)), promptfoo_cost(rig, count, 0)
    measure = f"`sable eval` with no server, {count:,} tasks, whole-process CPU"
    yield Figure(measure, "s", ours.cpu_s, "promptfoo", peer and peer.cpu_s, 0.15)

    ours = repeated(rig, FIRST_CASES, lambda: _sable_eval(rig, rig.new_folder(), FIRST_CASES))
    peer = program and repeated(
        rig, FIRST_CASES, lambda: promptfoo_eval(program, rig.new_folder(), rig.engine_url(), FIRST_CASES)
    )
    measure = f"`sable eval`, first run of {FIRST_CASES} cases in an empty home, whole process"
    yield Figure(measure, "s", ours.wall_s, "promptfoo", peer and peer.wall_s, 1)


def apis(rig):
    """`one_command` has the row for chat."""
    count, folder = rig.sizes.tasks, rig.new_folder()
    peer = promptfoo_cost(rig, count, 0)
    _sable_eval(rig, folder, 10)
    for api, prefix in (("Responses", "openai:responses:"), ("Messages", "anthropic:")):
        ours = repeated(rig, count, partial(_sable_eval, rig, folder, count, prefix))
        measure = f"`sable eval` on {api}, {count:,} tasks, whole-process CPU"
        yield Figure(measure, "s", ours.cpu_s, "promptfoo", peer and peer.cpu_s, 0.15)


def _sable_eval(rig, folder, count, prefix=""):
    models = [prefix + workload.MODEL]
    return sable_eval(folder, rig.engine_url(), count, models, "--concurrency", workload.IN_FLIGHT)


def sable_eval(folder, engine_url, count, models=(workload.MODEL,), *flags):
    write_config(folder, engine_url, count)
    flags = [*(f"--model={model}" for model in models), "--base-url", engine_url, *flags]
    command = [sys.executable, "-m", "sable", "eval", "config.json", "--min-pass-rate", "0", *flags]
    with Deployment(folder, DATABASE_URL="", OPENAI_API_KEY="none", ANTHROPIC_API_KEY="none") as site:
        cost, output = metered(command, folder=folder, env=site.env)
    score = f" {workload.passes_among(count)}/{count} "
    expect(f"the rows with {score!r} in Sable's table:\n{output[-1000:]}", output.count(score), len(models))
    return cost
