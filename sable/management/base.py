"""What every Sable command shares: options, output, exit codes and the rendering of a refusal."""

import json
import re
import sys
from argparse import SUPPRESS
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandParser
from django.db import InterfaceError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from sable.errors import SableError, Unreachable
from sable.management.flags import mind_repeats
from sable.management.terminal import Exit, exit_for, printable
from sable.pages.refusals import error_document

_NO_DATABASE = "The database did not answer. Check DATABASE_URL and its server."
_NO_TLS = (
    "The database has no certificate that Sable can verify. In DATABASE_URL, name its authority with "
    "?sslrootcert=FILE, or choose another sslmode."
)
_APPS = ("sable", "accounts", "catalogue", "receipts", "evals", "arena")


class SableCommand(BaseCommand):
    requires_system_checks: list[str] = []  # they import every view, which is most of start-up
    needs_database = True
    offers_json = True

    def run(self, **options: Any) -> Exit | None:
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        if self.offers_json:
            parser.add_argument("--json", action="store_true", help="print one JSON document")
        return parser

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        """Django declares its own flags here, which is the only hook that comes before `add_arguments`."""
        mind_repeats(parser)
        kwargs["help"] = SUPPRESS
        parser.add_argument(*args, **kwargs)

    def handle(self, *args: Any, **options: Any) -> None:
        self.as_json = options.get("json", False)
        try:
            if self.needs_database:
                _require_set_up()
            code = self.run(**options)
        except (OperationalError, InterfaceError) as error:
            code = self._refuse(Unreachable(database_fault(error)))
        except SableError as error:
            code = self._refuse(error)
        except KeyboardInterrupt:
            code = self._refuse(Unreachable("Interrupted."))
        if code:
            sys.exit(int(code))

    @property
    def is_on_a_terminal(self) -> bool:
        """Whether a person reads what it says as it comes, so that no log keeps it."""
        return (self.stderr if self.as_json else self.stdout).isatty()

    def say(self, text: str) -> None:
        """For people. With --json it goes to standard error, which leaves standard output to `emit`."""
        (self.stderr if self.as_json else self.stdout).write(printable(text), style_func=str)

    def warn(self, text: str) -> None:
        self.stderr.write(printable(text), style_func=str)

    def emit(self, document: Any) -> None:
        if self.as_json:
            self.stdout.write(json.dumps(document, indent=2))

    def _refuse(self, error: SableError) -> Exit:
        self.warn(error.message)
        self.emit(error_document(error))
        return exit_for(error)


def database_fault(error: Exception) -> str:
    if re.search("disk is full|disk I/O error", str(error)):
        return f"The disk of {settings.SABLE_HOME} is full, or cannot be written. Make room there."
    return _NO_TLS if re.search("SSL,|certificate", str(error)) else _NO_DATABASE


def has_secret_key() -> bool:
    try:
        return bool(settings.SECRET_KEY)
    except ImproperlyConfigured:
        return False


def is_set_up() -> bool:
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return not migrations_due() and has_secret_key()


def migrations_due() -> int:
    """Refuses the database of a later release, whose rules, such as what is secret, this one may not know."""
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    if any(key[0] in _APPS and key not in graph.nodes for key in executor.loader.applied_migrations):
        message = "A later release has upgraded this database. Upgrade Sable, or use another database."
        raise SableError("newer_database", message)
    return len(executor.migration_plan(graph.leaf_nodes()))


def _require_set_up() -> None:
    if not is_set_up():
        message = (
            "Sable is not set up here, or was upgraded. Run `sable init` (or set SABLE_SECRET_KEY) first."
        )
        raise SableError("not_set_up", message)
