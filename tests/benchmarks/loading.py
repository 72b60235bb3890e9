"""How the time to publish a benchmark from its data grows with its rows."""

import json

from tests.benchmarks import workload
from tests.benchmarks.rig import expect, median_cost, metered_module
from tests.benchmarks.table import Figure


def loading(rig):
    few, many = rig.sizes.rows // 10, rig.sizes.rows
    with rig.deployment() as site:
        small, large = (_publishing(rig, site, count).wall_s for count in (few, many))
    yield Figure(f"`sable load_suite --recipe`, {many:,} rows", "s", large, f"{few:,} rows", small, 12)


def _publishing(rig, site, count):
    def once(repeat):
        # Other rows each time, or all but the first would find their tasks stored already.
        rows = map(workload.row, range(repeat, repeat + count))
        (data := site.folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        cost, output = metered_module(site, "sable", "load_suite", data, "--recipe", "mmlu-pro", "--json")
        expect("tasks published", len(json.loads(output)["tasks"]), count)
        return cost

    return median_cost([once(repeat) for repeat in range(rig.sizes.repeats)])
