"""What a pass costs, beside promptfoo and beside bare `requests`."""

import functools
import math

from tests.benchmarks import workload
from tests.benchmarks.peers import promptfoo_eval
from tests.benchmarks.rig import expect, median_cost, metered_module, publish, run_pass
from tests.benchmarks.table import Figure
from tests.deployment import Deployment

MOST_MB = 200


def cpu(rig):
    count = rig.sizes.tasks
    peer = promptfoo_cost(rig, count, 0)
    measure = f"`sable arena_pass`, {count:,} tasks, whole-process CPU"
    yield Figure(measure, "s", _sable(rig, count, 0).cpu_s, "promptfoo", peer and peer.cpu_s, 0.25)


def per_task(rig):
    few, many = rig.sizes.tasks, rig.sizes.many_tasks

    def further_ms(tool):
        return 1000 * (tool(rig, many, 0).cpu_s - tool(rig, few, 0).cpu_s) / (many - few)

    yield Figure("CPU per further task", "ms", further_ms(_sable), "bare `requests`", further_ms(_bare), 2.5)


def conversations(rig):
    count = rig.sizes.many_tasks
    ours, plain = (1000 * tool(rig, count, 0).cpu_s / count for tool in (_sable_with_tools, _sable))
    yield Figure("CPU per task with turns, tools and a schema", "ms", ours, "a plain task", plain, 1.5)


def slow_engine(rig):
    count, delay_ms = rig.sizes.tasks, rig.sizes.delay_ms
    ours, peer = _sable(rig, count, delay_ms), promptfoo_cost(rig, count, delay_ms)
    ideal_s = math.ceil(count / workload.IN_FLIGHT) * delay_ms / 1000
    subject = f"{count:,} tasks at {delay_ms} ms"
    yield Figure(f"{subject}, first call to last answer", "s", ours.span_s, "ideal", ideal_s, 1.1)
    yield Figure(f"{subject}, whole process", "s", ours.wall_s, "promptfoo", peer and peer.wall_s)


def wide(rig):
    in_flight, rounds, delay_ms = workload.MANY_IN_FLIGHT, rig.sizes.wide_rounds, rig.sizes.delay_ms
    count = in_flight * rounds
    with rig.deployment(delay_ms=delay_ms, in_flight=in_flight) as site:
        publish(site, "sums", count)
        ours = repeated(rig, count, lambda: run_pass(site, count), in_flight)
        site.sable("check_books")
        bare = _bare_on(site, rig, count, delay_ms, in_flight)
    measure = f"{count:,} tasks at {delay_ms} ms with {in_flight} in flight, first call to last answer"
    yield Figure(measure, "s", ours.span_s, "ideal", rounds * delay_ms / 1000, 1.15)
    yield Figure(measure, "s", ours.span_s, "bare `requests`", bare.span_s)


def scale(rig):
    few, many = rig.sizes.tasks, rig.sizes.many_tasks
    small, large = _sable(rig, few, 0), _sable(rig, many, 0)
    small_ms, large_ms = 1000 * small.span_s / few, 1000 * large.span_s / many
    yield Figure(f"{many:,} tasks, time per task", "ms", large_ms, f"{few:,} tasks", small_ms, 1.2)
    yield Figure(f"{many:,} tasks, peak memory", "MB", large.peak_mb, "limit", MOST_MB, 1)
    if rig.peers.promptfoo_at_scale and (peer := promptfoo_cost(rig, many, 0)):
        yield Figure(f"{many:,} tasks, peak memory", "MB", large.peak_mb, "promptfoo", peer.peak_mb)
        yield Figure(f"{many:,} tasks, whole-process CPU", "s", large.cpu_s, "promptfoo", peer.cpu_s)


def _once(tool):
    @functools.wraps(tool)
    def remembered(rig, count, delay_ms):
        if (key := (tool, count, delay_ms)) not in rig.costs:
            rig.costs[key] = tool(rig, count, delay_ms)
        return rig.costs[key]

    return remembered


def repeated(rig, count, work, in_flight=workload.IN_FLIGHT):
    return median_cost([rig.watched(count, work, in_flight) for _ in range(rig.sizes.repeats)])


@_once
def _sable(rig, count, delay_ms):
    with rig.deployment(delay_ms=delay_ms) as site:
        publish(site, "sums", count)
        cost = repeated(rig, count, lambda: run_pass(site, count))
        site.sable("check_books")
    return cost


@_once
def _sable_with_tools(rig, count, delay_ms):
    with rig.deployment(delay_ms=delay_ms) as site:
        site.sable("load_suite", site.write("suite.json", workload.conversation_suite("sums", count)))
        return repeated(rig, count, lambda: run_pass(site, count))


@_once
def _bare(rig, count, delay_ms):
    with Deployment(rig.new_folder(), DATABASE_URL="") as site:
        return _bare_on(site, rig, count, delay_ms, workload.IN_FLIGHT)


def _bare_on(site, rig, count, delay_ms, in_flight):
    def work():
        cost, output = metered_module(
            site, "tests.benchmarks.bare", rig.engine_url(delay_ms), count, in_flight
        )
        expect("right answers", int(output), workload.passes_among(count))
        return cost

    return repeated(rig, count, work, in_flight)


@_once
def promptfoo_cost(rig, count, delay_ms):
    if not rig.peers.promptfoo:
        return None
    folder, url = rig.new_folder(), rig.engine_url(delay_ms)
    promptfoo_eval(rig.peers.promptfoo, folder, url, 10)  # makes its database, as `sable init` makes ours
    return rig.watched(count, lambda: promptfoo_eval(rig.peers.promptfoo, folder, url, count))
