import secrets
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from receipts import keys
from receipts.models import ReceiptKey
from sable import environment
from sable.errors import SableError
from sable.management.base import SableCommand, has_secret_key


class Command(SableCommand):
    help = "Migrate the database and make any missing secrets. Safe to repeat."
    needs_database = False

    def run(self, **options: Any) -> None:
        try:
            settings.SABLE_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
            if connection.settings_dict["NAME"] == str(database := settings.SABLE_HOME / "sable.sqlite3"):
                database.touch(mode=0o600)
            if not has_secret_key():
                _make_secret_key()
        except OSError as error:
            message = f"Cannot write to SABLE_HOME ({settings.SABLE_HOME}): {error.strerror}."
            raise SableError("home_unwritable", message) from None
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        keys.ensure_keys()
        if options["verbosity"]:
            self.say(f"Sable is set up in {settings.SABLE_HOME}.")
        self.emit({"home": str(settings.SABLE_HOME)})


def _make_secret_key() -> None:
    if ReceiptKey._meta.db_table in connection.introspection.table_names() and ReceiptKey.objects.exists():
        message = "This database is set up already. Set SABLE_SECRET_KEY to the key that it was set up with."
        raise SableError("wrong_secret_key", message)
    settings.SECRET_KEY = secrets.token_urlsafe(48)
    environment.remember(settings.SABLE_HOME, "SABLE_SECRET_KEY", settings.SECRET_KEY)
