from typing import Any

from django.db.backends.sqlite3 import base

from sable.backends.pool import Pooled


class DatabaseWrapper(Pooled, base.DatabaseWrapper):
    def is_between_transactions(self, raw: Any) -> bool:
        return not raw.in_transaction
