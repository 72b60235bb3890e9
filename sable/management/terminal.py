"""Exit codes and safe output, for commands with and without Django."""

import io
import re
import sys
from enum import IntEnum
from typing import Any

from sable.errors import SableError, Unreachable

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Exit(IntEnum):
    GOOD = 0
    FAULT_FOUND = 1
    REFUSED = 2
    INCOMPLETE = 3


def exit_for(error: SableError) -> Exit:
    """A command is incomplete if the input was sound but something else was out of its reach."""
    return Exit.INCOMPLETE if isinstance(error, Unreachable) or error.code == "newer_format" else Exit.REFUSED


def printable(text: str) -> str:
    """Spells out control characters, so that users' text cannot drive a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def forgive_standard_error() -> None:
    """A line of progress that meets a closed terminal, a broken pipe or a full disk must not end a run."""
    if sys.stderr is not None and sys.platform != "win32":  # a Windows console is no plain file
        raw = io.BufferedWriter(_Forgiving(sys.stderr.fileno(), "w", closefd=False))
        sys.stderr = io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", line_buffering=True)
