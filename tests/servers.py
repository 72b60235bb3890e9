"""Real PostgreSQL and Redis servers on loopback, in scratch folders.

`python -m tests.servers COMMAND...` runs a command with SABLE_TEST_DATABASE_URL naming a new PostgreSQL.
That one never waits for the disk, which suits tests but would flatter a benchmark.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import redis

from tests.deployment import eventually, free_port
from tests.needs import require


class _Server:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()


class PostgreSQL(_Server):
    """One that is not `durable` never waits for the disk, so it is not for tests that crash it."""

    def __init__(self, *, durable=True):
        self._durable = durable
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self._programs = Path(require(found, "PostgreSQL")).resolve().parent
        self._folder, self._port = tempfile.mkdtemp(prefix="sable-postgresql-"), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgres://postgres@127.0.0.1:{self._port}/postgres"
        self._run(
            "initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync"
        )

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -N 400"
        if not self._durable:
            options += " -c fsync=off -c full_page_writes=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/server.log", "--options", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "--pgdata", self._folder]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


class Redis(_Server):
    """Keeps nothing on disk, so a crash loses every queued job."""

    def __init__(self):
        self._program, self._port = require(shutil.which("redis-server"), "Redis"), free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        eventually(self._answers)

    def crash(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            return redis.Redis.from_url(self.url).ping()
        except redis.ConnectionError:
            return False


if __name__ == "__main__":
    with PostgreSQL(durable=False) as server:
        sys.exit(
            subprocess.run(sys.argv[1:], env=os.environ | {"SABLE_TEST_DATABASE_URL": server.url}).returncode
        )
