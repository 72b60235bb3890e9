"""This command is in the top app because an upgrade reaches into every app."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from filelock import FileLock

from arena import upgrades
from evals.scoring import scorer
from receipts import keys
from receipts.models import ReceiptKey
from sable import environment
from sable.errors import SableError
from sable.management.base import SableCommand, has_secret_key, migrations_due

_MIGRATION_LOCK = 0x5AB1E  # any number that no other advisory lock in the database uses


class Command(SableCommand):
    help = "Migrate the database, make any missing secrets and move suites to a new scorer. Safe to repeat."
    needs_database = False

    def run(self, **options: Any) -> None:
        try:
            settings.SABLE_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
            if connection.vendor == "sqlite" and ":memory:" not in (name := connection.settings_dict["NAME"]):
                Path(name).touch(mode=0o600)  # SQLite would let every user of the machine read it
            if not has_secret_key():
                _make_secret_key()
        except OSError as error:
            message = (
                f"Cannot write to {error.filename}: {error.strerror}. Check SABLE_HOME and DATABASE_URL."
            )
            raise SableError("home_unwritable", message) from None
        with _one_process_at_a_time():
            migrations_due()  # refuses a later release's database
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            keys.ensure_keys()
        # `serve` and `demo` ask for silence because standard output is theirs, but the operator must be told.
        tell = self.say if options["verbosity"] else self.warn
        report = _upgrade(tell)
        if options["verbosity"]:
            self.say(f"Sable is set up in {settings.SABLE_HOME}.")
        self.emit({"home": str(settings.SABLE_HOME), **report})


def _upgrade(tell: Callable[[str], None]) -> dict[str, list[str]]:
    # Policies go first, so that no run can open under an old one after the open runs have been ended.
    renewed = []
    for policy in upgrades.renew_policies():
        renewed.append(slug := policy.suite.slug)
        tell(
            f"{slug} is now at policy version {policy.version}, scored by {scorer.NAME}; nothing else "
            "changed. Its earlier rows stay, unranked, until their models run again."
        )
    if abandoned := list(upgrades.abandon_runs()):
        tell(f"These open runs named another scorer, so they were ended: {', '.join(abandoned)}.")
    if limited := upgrades.suites_with_old_limit():
        tell(
            f"These suites cut answers at {upgrades.OLD_DEFAULT_MAX_TOKENS} tokens, the old default, which "
            f"is too few for a model that reasons: {', '.join(limited)}. Publish each again with no "
            "max_tokens, to give every model its own."
        )
    return {"renewed_suites": renewed, "abandoned_runs": abandoned, "suites_at_256_tokens": limited}


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    """Django does not stop two processes from applying the same migration, and the second would fail."""
    if connection.vendor == "sqlite":
        with FileLock(settings.SABLE_HOME / "init.lock", mode=0o600):
            yield
        return
    # A lock that lasts for a transaction works behind PgBouncer too. Migrations commit, so it needs a
    # connection of its own.
    with closing(connection.copy()) as holder:
        holder.set_autocommit(False)
        holder.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        yield


def _make_secret_key() -> None:
    if ReceiptKey._meta.db_table in connection.introspection.table_names() and ReceiptKey.objects.exists():
        message = "This database is set up already. Set SABLE_SECRET_KEY to the key that it was set up with."
        raise SableError("wrong_secret_key", message)
    settings.SECRET_KEY = secrets.token_urlsafe(48)
    environment.remember(settings.SABLE_HOME, "SABLE_SECRET_KEY", settings.SECRET_KEY)
