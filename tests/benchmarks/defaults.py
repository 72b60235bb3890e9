"""How long `sable eval` takes with no setting touched, on an engine that takes a while over each call."""

import math
from functools import partial

from tests.benchmarks import workload
from tests.benchmarks.engine import SLOTS
from tests.benchmarks.one_command import sable_eval
from tests.benchmarks.passes import repeated
from tests.benchmarks.peers import inspect_eval
from tests.benchmarks.table import Figure

WHEN_FULL = {
    "429wait": "refuses the rest with 429 and `Retry-After: 1`",
    "429": "refuses the rest with 429",
    "503": "refuses the rest with 503",
    "queue": "queues the rest",
}


def defaults(rig):
    sizes, program = rig.sizes, rig.peers.inspect
    url = rig.engine_url(sizes.long_delay_ms)
    for count, models, reach in ((sizes.few_tasks, sizes.compared_models, 0.3), (sizes.tasks, 1, 0.4)):
        ours = _sable(rig, url, count, models)
        peer = program and _inspect(rig, url, count, models)
        measure = f"{_work(count, models)} at {sizes.long_delay_ms:,} ms, at defaults, whole process"
        yield Figure(measure, "s", ours.wall_s, "Inspect", peer and peer.wall_s, reach)


def full_engine(rig):
    """Run once each, since they take long and the engine sets their pace."""
    sizes = rig.sizes
    calls, folder = SLOTS * sizes.full_rounds, _used_folder(rig)
    for when_full, words in WHEN_FULL.items():
        url = rig.engine_url(sizes.long_delay_ms, when_full)
        for models in (1, sizes.compared_models):
            count = calls // models
            work = partial(sable_eval, folder, url, count, workload.models(models))
            measure = f"{_work(count, models)}, on an engine that serves {SLOTS} and {words}"
            ideal_s = sizes.full_rounds * sizes.long_delay_ms / 1000
            yield Figure(measure, "s", rig.watched(calls, work, math.inf).wall_s, "ideal", ideal_s, 1.25)


def _work(count, models):
    return f"{count:,} cases on {'one model' if models == 1 else f'{models} models'}"


def _used_folder(rig):
    sable_eval(folder := rig.new_folder(), rig.engine_url(), 10)  # makes its database
    return folder


def _sable(rig, url, count, models):
    work = partial(sable_eval, _used_folder(rig), url, count, workload.models(models))
    return repeated(rig, count * models, work, math.inf)


def _inspect(rig, url, count, models):
    run = partial(inspect_eval, rig.peers.inspect, rig.new_folder())
    run(rig.engine_url(), 10, workload.models(1))  # so that it starts as warm as Sable does
    return rig.watched(count * models, partial(run, url, count, workload.models(models)), math.inf)
