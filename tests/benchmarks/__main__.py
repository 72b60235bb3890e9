import argparse
import atexit
import os
import platform
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import isolation
from tests.benchmarks.measures import MEASURES
from tests.benchmarks.peers import Peers, installed
from tests.benchmarks.rig import Rig, Sizes, WrongResult
from tests.benchmarks.table import markdown
from tests.servers import PostgreSQL, Redis


def main():
    options = _options()
    peers = _peers(options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, which stops the servers
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program does not compile at each start
    if options.postgresql:
        _start_servers()
    # Not the system's temporary folder, which may be memory, where a durable write costs nothing.
    scratch = TemporaryDirectory(prefix=".bench-", dir=options.folder)
    with scratch as folder, Rig(Path(folder).resolve(), Sizes(repeats=options.repeats), peers) as rig:
        figures = (figure for name in options.measures or MEASURES for figure in MEASURES[name](rig))
        for line in markdown(figures):
            print(line, flush=True)
    database = "PostgreSQL" if os.environ.get("SABLE_TEST_DATABASE_URL") else "SQLite"
    database += " with Redis" if os.environ.get("REDIS_URL") else ""
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {database}.")


def _start_servers():
    """Inside the peers' namespace, if any. They stop last, after the scratch databases are dropped."""
    servers = ExitStack()
    atexit.register(servers.close)
    os.environ["SABLE_TEST_DATABASE_URL"] = servers.enter_context(PostgreSQL()).url
    os.environ["REDIS_URL"] = servers.enter_context(Redis()).url


def _options():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description="Prints a Markdown table.")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"of {', '.join(MEASURES)} (all)")
    parser.add_argument("--repeats", type=int, default=Sizes.repeats, help="runs behind each median (3)")
    parser.add_argument("--folder", default=".", help="where the scratch deployments go (here)")
    parser.add_argument("--postgresql", action="store_true", help="start PostgreSQL and Redis, and use them")
    parser.add_argument("--no-peers", action="store_true", help="leave out promptfoo, Inspect and LiteLLM")
    parser.add_argument("--promptfoo-at-scale", action="store_true", help="give it the 10,000 tasks too")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)!r}; choose from {', '.join(MEASURES)}")
    if options.repeats < 1:
        parser.error("--repeats is at least 1")
    return options


def _peers(options):
    programs = {name: installed(name) for name in ("promptfoo", "inspect", "litellm")}
    if options.no_peers:
        return Peers()
    if not any(programs.values()):
        print("No peer is installed; docs/performance.md says how to add them.", file=sys.stderr)
        return Peers()
    if os.environ.get("SABLE_TEST_DATABASE_URL") and not options.postgresql:
        print("Skipping the peers: their namespace could not reach your PostgreSQL.", file=sys.stderr)
        return Peers()
    isolation.isolate()
    if not isolation.is_isolated():
        print("Skipping the peers: no network namespace could be made for them.", file=sys.stderr)
        return Peers()
    return Peers(**programs, promptfoo_at_scale=options.promptfoo_at_scale)


if __name__ == "__main__":
    try:
        main()
    except WrongResult as error:
        sys.exit(str(error))
