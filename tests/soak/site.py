"""The deployment under test: its servers, its accounts and suites, and the processes that serve it."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.deployment import Deployment
from tests.servers import PostgreSQL, Redis
from tests.soak import questions
from tests.soak.engine import PRICES

LEASE_S = 3
TIMEOUT_S = 2  # the engine's; a chat call's hold lasts for four of these, ten seconds and a lease
CREDIT_USD = 1000
MODELS = ("adder", "summer")
USERS = ("ada", "bob")
CHALLENGE = "challenge"
# By slug, the number of tasks. Beat runs "nightly" every minute. All are judged.
PUBLIC_SUITES = {"nightly": 12, "on-demand": 48, CHALLENGE: 12}
_CELERY = ("--quiet", "--app", "sable.celery")
_WORKER = (*_CELERY, "worker", "--without-mingle", "--without-gossip", "--without-heartbeat")


class StoppablePostgreSQL(PostgreSQL):
    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def log(self):
        return Path(self._folder, "server.log").read_text(errors="replace")


class Program:
    """One process of the deployment, through all its lives."""

    def __init__(self, deployment, *arguments, module="sable"):
        self._start = lambda: deployment.start(*arguments, module=module)
        self._log, self.lock = deployment.log, threading.Lock()
        self.start()

    def start(self):
        self._log_start = self._log.stat().st_size if self._log.exists() else 0
        self.started_at, self.process = time.time(), self._start()

    def log(self):
        """What the whole deployment has logged during this life."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def ports(self):
        """The local ports of its sockets and its children's. This is why the soak needs Linux."""
        files = set()
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getpgid(int(folder.name)) == self.process.pid:
                    files.update(
                        os.path.realpath(file).rpartition("/")[2] for file in (folder / "fd").iterdir()
                    )
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
        return {int(row[1].partition(":")[2], 16) for row in rows if f"socket:[{row[9]}]" in files}


class Site:
    def __init__(self, stack, folder, database, engine):
        """`stack` stops everything that is started here."""
        settings = {
            "DATABASE_URL": "",
            "SABLE_LEASE_S": str(LEASE_S),
            "SABLE_PASS_SCHEDULE": "* * * * *",
            "TMPDIR": str(folder),  # a killed process leaves its scratch files behind
        }
        self.postgresql = self.redis = None
        if database == "postgresql":
            self.postgresql = stack.enter_context(StoppablePostgreSQL())
            self.redis = stack.enter_context(Redis())
            settings |= {"DATABASE_URL": self.postgresql.url, "REDIS_URL": self.redis.url}
        addresses = [stack.enter_context(_reserved_address()) for _ in range(2)]
        self.urls = [f"http://{address}" for address in addresses]
        self.deployment = deployment = stack.enter_context(Deployment(folder, **settings))
        deployment.url = self.urls[0]
        self.tokens = _set_up(deployment, engine)
        serve = ("serve", "--web-only", "--processes", 1, "--bind")
        self.programs = {
            "web": [Program(deployment, *serve, address) for address in addresses],
            "worker": [Program(deployment, *_WORKER, module="celery") for _ in range(2)],
            "beat": [Program(deployment, *_CELERY, "beat", module="celery")],
            "pass": [Program(deployment, "arena_pass", "--suite", "on-demand")],
        }


@contextmanager
def _reserved_address():
    """Bound but not listening, so that the port is given to nobody else while its web server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def _set_up(deployment, engine):
    """Returns each user's session token."""
    catalogue = {
        "engines": [{"id": "loopback", "base_url": engine.url, "concurrency": 4, "timeout_s": TIMEOUT_S}],
        "models": [
            {"id": name, "routes": [{"engine": "loopback", "model": name}], **PRICES} for name in MODELS
        ],
        "judge": MODELS[0],
    }
    rules = {"mode": "open", "payer": "either", "sponsor_budget_usd": "500", "runs_per_day": 100_000}

    def open_account(name):
        return deployment.json("account", name, "--credit-usd", CREDIT_USD, "--session")["session_token"]

    def publish(slug):
        suite = {"slug": slug, "tasks": questions.tasks(slug, PUBLIC_SUITES[slug], judged=True)}
        suite |= {"challenge": rules} if slug == CHALLENGE else {"roster": MODELS}
        deployment.sable("load_suite", deployment.write(f"{slug}.json", suite))

    deployment.sable("init")
    with ThreadPoolExecutor() as pool:
        tokens = pool.map(open_account, names := ("house", *USERS))
        deployment.sable("load_catalogue", deployment.write("catalogue.json", catalogue))
        list(pool.map(publish, PUBLIC_SUITES))
        return dict(zip(names, tokens, strict=True))
