"""A function of the caller's, as a flag or a file names it. Nothing here runs it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from catalogue.upstream.messages import UpstreamError
from sable.errors import ErrorClass
from sable.guest.calling import OPAQUE
from sable.reading.documents import note_reads
from sable.reading.faults import quoted

_DOTTED = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_KINDS = {str: "text", dict: "a mapping", list: "a list or tuple", bool: "a boolean", type(None): "nothing"}


class CodeFailed(UpstreamError):
    """Its message is Sable's own, and is stored. `traceback` can quote an answer, so it never is."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(ErrorClass.CODE_ERROR, message=message)
        self.traceback = traceback


@dataclass(frozen=True)
class Function:
    """With no `file`, `module` or `source`, the Python API's caller holds it under its `name`."""

    title: str  # what messages call it
    name: str
    language: str = "python"
    file: str | None = None  # an absolute path
    module: str | None = None
    source: str | None = field(default=None, repr=False)
    # Functions of one language, group and folder share a process, and so the modules that they import.
    group: str = ""
    folder: str | None = None  # where it runs, if not in the command's own folder

    @classmethod
    def named(cls, written: str, base: Path, language: str = "python", group: str = "") -> "Function":
        """From `app.py:answer`, with its file under `base`, or `package.module:answer`. Raises ValueError."""
        place, _, name = written.strip().removeprefix("file://").rpartition(":")
        is_module = language == "python" and not place.endswith(".py") and _DOTTED.fullmatch(place)
        if not (place and _DOTTED.fullmatch(name)):
            advice = ". An address starts with http://" if name[:1].isdigit() else ""
            raise ValueError(
                f"expected a file and a function, as in app.py:answer; found {quoted(written)}{advice}"
            )
        if is_module:
            return cls(written, name, module=place, group=group)
        if not (path := (base / Path(place).expanduser()).absolute()).is_file():
            raise ValueError(f"there is no file {quoted(str(base / place))}")
        note_reads(path)
        return cls(written, name, language, file=str(path), group=group or str(path.parent))

    @cached_property
    def document(self) -> dict[str, str]:
        places = {"file": self.file, "module": self.module, "source": self.source}
        return {"name": self.name} | {key: value for key, value in places.items() if value is not None}


def described(value: Any) -> str:
    """The kind of value that code returned. The value itself may hold an answer."""
    if isinstance(value, dict) and OPAQUE in value:
        return f"an object of type {value[OPAQUE]}"
    return _KINDS.get(type(value), "a number")
