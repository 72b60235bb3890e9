"""Real PostgreSQL, PgBouncer and Redis servers on loopback, in scratch folders.

`python -m tests.servers COMMAND...` runs a command with SABLE_TEST_DATABASE_URL naming a new PostgreSQL.
That one never waits for the disk, which suits tests but would flatter a benchmark.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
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

    def __init__(self, *, durable=True, certificates=None):
        self._durable, self._has_tls = durable, bool(certificates)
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
        for name in ("server.pem", "server.key") if certificates else ():
            shutil.chown(shutil.copy(certificates / name, self._folder), self._user or os.geteuid())

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -N 400"
        if self._has_tls:
            options += " -c ssl=on -c ssl_cert_file=server.pem"
        if not self._durable:
            options += " -c fsync=off -c full_page_writes=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/server.log", "--options", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "--pgdata", self._folder]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


class PgBouncer(_Server):
    """In transaction mode, with a few connections to `database` that it uses in turn."""

    def __init__(self, database):
        found = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        self._program, self._database, self._port = require(found, "PgBouncer"), database, free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self._port}/postgres"

    def start(self):
        settings = Path(self._database._folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self._database._port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self._port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 5\nserver_round_robin = 1\n"
        )
        self._process = subprocess.Popen([self._program, "--quiet", settings], user=self._database._user)
        eventually(self._answers)

    def crash(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True


class Redis(_Server):
    """Keeps nothing on disk, so a crash loses every queued job.

    Given a folder that `certify` has filled, it speaks only TLS.
    """

    def __init__(self, certificates=None):
        self._program, self._port = require(shutil.which("redis-server"), "Redis"), free_port()
        self._certificates = certificates
        self.url = f"{'rediss' if certificates else 'redis'}://127.0.0.1:{self._port}/0"

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--save", ""]
        if folder := self._certificates:
            command += ["--port", "0", "--tls-port", str(self._port), "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", folder / "server.pem", "--tls-key-file", folder / "server.key"]
        else:
            command += ["--port", str(self._port)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        eventually(self._answers)

    def client(self):
        return redis.Redis.from_url(self.url + ("?ssl_cert_reqs=none" if self._certificates else ""))

    @contextmanager
    def hanging(self):
        """The system still accepts its connections, and nothing answers them."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def crash(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            return self.client().ping()
        except redis.ConnectionError:
            return False


if __name__ == "__main__":
    with PostgreSQL(durable=False) as server:
        sys.exit(
            subprocess.run(sys.argv[1:], env=os.environ | {"SABLE_TEST_DATABASE_URL": server.url}).returncode
        )
