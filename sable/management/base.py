"""What every Sable command shares: options, output, exit codes and the rendering of a refusal."""

import json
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


class SableCommand(BaseCommand):
    requires_system_checks: list[str] = []  # they import every view, which is most of start-up
    needs_database = True
    offers_json = True

    def run(self, **options: Any) -> Exit | None:
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for action in parser._actions:
            if action.dest in ("version", "verbosity", "settings", "pythonpath", "traceback") or (
                "color" in action.dest
            ):
                action.help = SUPPRESS
        if self.offers_json:
            parser.add_argument("--json", action="store_true", help="print one JSON document")
        mind_repeats(parser)
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        self.as_json = options.get("json", False)
        try:
            if self.needs_database:
                _require_set_up()
            code = self.run(**options)
        except (OperationalError, InterfaceError):
            code = self._refuse(
                Unreachable("The database did not answer. Check DATABASE_URL and its server.")
            )
        except SableError as error:
            code = self._refuse(error)
        except KeyboardInterrupt:
            code = self._refuse(Unreachable("Interrupted."))
        if code:
            sys.exit(int(code))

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


def has_secret_key() -> bool:
    try:
        return bool(settings.SECRET_KEY)
    except ImproperlyConfigured:
        return False


def is_set_up() -> bool:
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    executor = MigrationExecutor(connection)
    return has_secret_key() and not executor.migration_plan(executor.loader.graph.leaf_nodes())


def _require_set_up() -> None:
    if not is_set_up():
        message = (
            "Sable is not set up here, or was upgraded. Run `sable init` (or set SABLE_SECRET_KEY) first."
        )
        raise SableError("not_set_up", message)
