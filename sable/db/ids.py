import secrets
import time


def new_id(prefix: str) -> str:
    """Unguessable, and rising with time so that inserts land at the end of an index."""
    return f"{prefix}_{int(time.time()):08x}{secrets.token_hex(10)}"
