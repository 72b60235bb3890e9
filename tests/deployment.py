"""A real deployment in a scratch folder, driven through the `sable` command as an operator would."""

import atexit
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import requests

from tests.needs import ROOT

# These make no difference to what `init` and `account` store. Any other change to `env` might.
_IGNORED_BY_SET_UP = {"SABLE_LEASE_S", "SABLE_PASS_CEILING_USD", "SABLE_PASS_SCHEDULE"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, timeout_s=90):
    """Waits for a truthy result. The timeout only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if result := check():
                return result
        time.sleep(0.05)
    raise AssertionError("it never happened")


class Deployment:
    """On SQLite, or on a new database of the server at SABLE_TEST_DATABASE_URL if that is set."""

    def __init__(self, folder, **settings):
        self.folder, self.home, self.url = folder, folder / "home", None
        self.log = folder / "processes.log"
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("SABLE_", "DJANGO_", "DATABASE_"))
        }
        self.env = inherited | {
            "SABLE_HOME": str(self.home),
            "SABLE_HOUSE_ACCOUNT": "house",
            "PYTHONPATH": str(ROOT),
        }
        self.env["SABLE_PASS_SCHEDULE"] = (
            f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"  # never during a test
        )
        self._processes, self._used = [], False
        self._server_url = None if "DATABASE_URL" in settings else os.environ.get("SABLE_TEST_DATABASE_URL")
        if self._server_url:
            self._database = f"sable_{secrets.token_hex(6)}"
            self._administer(f"CREATE DATABASE {self._database}")
            self.env["DATABASE_URL"] = urlsplit(self._server_url)._replace(path=f"/{self._database}").geturl()
        self._default_env = dict(self.env)
        self.env |= settings

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            self.kill(process)
        if self._server_url:
            self._administer(f"DROP DATABASE {self._database} WITH (FORCE)")

    def sable(self, *arguments, code=0, **env):
        self._used = True
        command = [sys.executable, "-m", "sable", *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env | env, cwd=self.folder, capture_output=True, text=True, timeout=600
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.sable(*arguments, "--json", **options).stdout)

    def write(self, name, document):
        (self.folder / name).write_text(json.dumps(document))
        return self.folder / name

    def initialise(self, *, from_nothing=False):
        """Runs `init` and funds the house, or copies a deployment where that was done if it is the same."""
        if from_nothing or not self._is_new_and_ordinary():
            self.sable("init")
            self.sable("account", "house", "--credit-usd", "100")
            return self
        template = _template()
        shutil.copytree(template.home, self.home)
        if self._server_url:
            self._administer(f"DROP DATABASE {self._database}")
            self._administer(f"CREATE DATABASE {self._database} TEMPLATE {template._database}")
        return self

    def set_up(self, engine_url, models=("adder",), *, from_nothing=False, **engine):
        """Initialises, funds the house, and routes `models` to one engine."""
        prices = {"prompt_usd_per_mtok": "1", "completion_usd_per_mtok": "2"}
        catalogue = {
            "engines": [{"id": "loopback", "base_url": engine_url, **engine}],
            "models": [
                {"id": model, "routes": [{"engine": "loopback", "model": model}], **prices}
                for model in models
            ],
        }
        self.initialise(from_nothing=from_nothing)
        self.sable("load_catalogue", self.write("catalogue.json", catalogue))
        return self

    def start(self, *arguments, module="sable", **env):
        """In a process group of its own, which `kill` ends."""
        self._used = True
        with self.log.open("ab") as log:
            command = [sys.executable, "-m", module, *map(str, arguments)]
            options = {"cwd": self.folder, "stdout": log, "stderr": log, "start_new_session": True}
            self._processes.append(subprocess.Popen(command, env=self.env | env, **options))
        return self._processes[-1]

    def serve(self, *arguments, **env):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        process = self.start("serve", "--bind", address, *arguments, **env)
        eventually(lambda: process.poll() is not None or self.get("/healthz").ok)
        assert process.poll() is None, self.log.read_text()
        return process

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    @staticmethod
    def kill(process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _is_new_and_ordinary(self):
        changed = {name for name, _ in self.env.items() ^ self._default_env.items()}
        return not self._used and not self.home.exists() and changed <= _IGNORED_BY_SET_UP

    def _administer(self, statement):
        with psycopg.connect(self._server_url, autocommit=True) as server:
            server.execute(statement)


@cache
def _template():
    """Made once in each process, since migrating takes seconds."""
    folder = tempfile.mkdtemp(prefix="sable-template-")
    atexit.register(shutil.rmtree, folder)
    template = Deployment(Path(folder))
    atexit.register(template.__exit__)
    return template.initialise(from_nothing=True)
