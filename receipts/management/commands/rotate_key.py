from typing import Any

from receipts import keys
from sable.management.base import SableCommand


class Command(SableCommand):
    help = "Start a new receipt key and add it to the log. Old receipts still verify."

    def run(self, **options: Any) -> None:
        key = keys.rotate_key()
        self.say(f"Receipts are now signed by the key {key.key_id}.")
        self.emit({"key_id": key.key_id, "public_key": key.public_key})
