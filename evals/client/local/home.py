"""The database of commands with no server. It holds cases, verdicts and receipts, and no answer."""

from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from sable import environment
from sable.accounts.models import Account
from sable.errors import SableError
from sable.management.base import is_set_up

OWNER = "local"


def open_home() -> Account:
    """Sets it up on first use or after an upgrade, and returns the account that owns its runs."""
    from filelock import FileLock

    home: Path = settings.SABLE_HOME
    if home.name != environment.EVAL_HOME or Path(connection.settings_dict["NAME"]).parent != home:
        raise SableError("not_set_up", "With no server, this runs only as `sable eval` or `sable rerun`.")
    # Nobody shares this home, so its owner has no bounds.
    settings.SABLE_HOUSE_ACCOUNT, settings.SABLE_COMPILE_MS = OWNER, 600_000
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(mode=0o700, exist_ok=True)
        (home / "sable.sqlite3").touch(mode=0o600)
        with FileLock(home / "set-up.lock"):
            environment.load_home()  # another command may have made the secret since this one began
            settings.SECRET_KEY = environment.setting("SABLE_SECRET_KEY", str, "")
            if not (is_set_up() and Account.objects.filter(username=OWNER).exists()):
                if not connection.introspection.table_names():
                    _create_tables()
                call_command("init", verbosity=0)
            return Account.objects.filter(username=OWNER).first() or Account.objects.create_user(OWNER)
    except OSError as error:
        message = f"Cannot write to {home}: {error.strerror}. Set SABLE_HOME to a folder that you can write."
        raise SableError("home_unwritable", message) from None


def _create_tables() -> None:
    """As the models stand. Going through every migration in turn would be half of a first run's time."""
    recorder, migrations = MigrationRecorder(connection), MigrationLoader(None).graph.nodes
    with connection.schema_editor() as editor:  # one transaction
        editor.create_model(recorder.Migration)
        for model in apps.get_models():
            editor.create_model(model)
        recorder.migration_qs.bulk_create(recorder.Migration(app=app, name=name) for app, name in migrations)
