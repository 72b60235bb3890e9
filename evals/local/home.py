"""The database that `sable eval` keeps for itself. It holds cases, verdicts and receipts, and no answer."""

from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from sable import environment
from sable.accounts.models import Account
from sable.commands import is_set_up
from sable.errors import SableError

OWNER = "local"


def open_home() -> Account:
    """Sets it up on first use or after an upgrade, and returns the account that owns its runs."""
    from filelock import FileLock

    home: Path = settings.SABLE_HOME
    if home.name != environment.EVAL_HOME or Path(connection.settings_dict["NAME"]).parent != home:
        raise SableError("not_set_up", "With no server, this runs only as the command `sable eval`.")
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(mode=0o700, exist_ok=True)
        with FileLock(home / "set-up.lock"):
            environment.load_home()  # another command may have made the secret since this one began
            settings.SECRET_KEY = environment.setting("SABLE_SECRET_KEY", str, "")
            if not (is_set_up() and Account.objects.filter(username=OWNER).exists()):
                call_command("init", verbosity=0)
            return Account.objects.filter(username=OWNER).first() or Account.objects.create_user(OWNER)
    except OSError as error:
        message = f"Cannot write to {home}: {error.strerror}. Set SABLE_HOME to a folder that you can write."
        raise SableError("home_unwritable", message) from None
