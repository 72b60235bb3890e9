import os
import re
import socket
import subprocess
import sys
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandParser
from django.db import connection
from django.http.request import split_domain_port, validate_host

from sable.background.shutdown import shutting_down, stopping_gently
from sable.errors import InvalidInput
from sable.limits import WEB_THREADS
from sable.management.base import SableCommand
from sable.management.flags import Overridable
from sable.management.terminal import Exit
from sable.monitoring import metrics

GRACE_S = 30


class Command(SableCommand):
    help = "Serve the site with gunicorn, with a Celery worker and beat beside it."
    needs_database = False
    offers_json = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--bind", default="127.0.0.1:8000", metavar="HOST:PORT")
        parser.add_argument("--web-only", action="store_true", help="start no worker and no beat")
        parser.add_argument(
            "--processes",
            type=int,
            action=Overridable,
            metavar="N",
            help="web processes (1 on SQLite, otherwise 2)",
        )
        threads = (
            f"requests worked on at once in each ({WEB_THREADS}); five times as many may wait on engines"
        )
        parser.add_argument(
            "--threads", type=int, action=Overridable, metavar="N", default=WEB_THREADS, help=threads
        )

    def run(self, **options: Any) -> Exit:
        _check_free(options["bind"])
        call_command("init", verbosity=0)
        processes = options["processes"] or (1 if connection.vendor == "sqlite" else 2)
        connection.close()
        programs = {"web server": _gunicorn(options["bind"], processes, options["threads"])}
        if not options["web_only"]:
            celery = ["celery", "--quiet", "--app", "sable.celery"]
            programs["worker"] = [
                *celery,
                "worker",
                "--without-mingle",
                "--without-gossip",
                "--without-heartbeat",
            ]
            programs["beat"] = [*celery, "beat"]
        self.say(f"Sable is at {settings.SABLE_PUBLIC_URL or 'http://' + options['bind']} (Ctrl-C stops it)")
        if _turns_visitors_away(options["bind"]):
            self.warn(
                "Only loopback addresses are answered. Set SABLE_PUBLIC_URL to the one that others use."
            )
        self.stdout.flush()
        return self._supervise(programs)

    def _supervise(self, programs: dict[str, list[str]]) -> Exit:
        """Runs until a signal comes or one program ends, since half a service would look like a whole one."""
        metrics.start_afresh()
        with stopping_gently():
            children = {name: _start(arguments) for name, arguments in programs.items()}
            ended: list[str] = []
            while not ended and not shutting_down.wait(0.2):
                ended = [name for name, child in children.items() if child.poll() is not None]
            if ended:
                self.warn(f"The {ended[0]} stopped, so the rest is stopping too.")
            for child in children.values():
                child.terminate()
            for child in children.values():
                try:
                    child.wait(GRACE_S)
                except subprocess.TimeoutExpired:
                    child.kill()
        return Exit.INCOMPLETE if ended else Exit.GOOD


def _start(arguments: list[str]) -> "subprocess.Popen[bytes]":
    # Children run the code that this process runs, wherever it was started from.
    path = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
    env = {**os.environ, "PYTHONPATH": path}
    return subprocess.Popen([sys.executable, "-P", "-m", *arguments], env=env)


def _gunicorn(bind: str, processes: int, threads: int) -> list[str]:
    options = {
        "bind": bind,
        "config": "python:sable.gunicorn_hooks",
        "workers": processes,
        "threads": threads,
        "graceful-timeout": GRACE_S - 5,
        "log-level": "warning",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    return ["gunicorn", *flags, "--no-control-socket", "sable.wsgi:application"]


def _turns_visitors_away(bind: str) -> bool:
    """Whether it listens beyond loopback while only loopback host names are allowed."""
    host, _ = split_domain_port(bind)
    return not settings.SABLE_PUBLIC_URL and not validate_host(host, settings.ALLOWED_HOSTS)


def _check_free(bind: str) -> None:
    match = re.fullmatch(r"\[?(.+?)\]?:([0-9]{1,5})", bind)
    if not match or int(match[2]) > 65535:
        raise InvalidInput.at("--bind", "write HOST:PORT, such as 127.0.0.1:8000")
    family = socket.AF_INET6 if ":" in match[1] else socket.AF_INET
    try:
        socket.create_server((match[1], int(match[2])), family=family).close()
    except OSError as error:
        raise InvalidInput.at("--bind", f"cannot listen on {bind}: {error.strerror}") from None
