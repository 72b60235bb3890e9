"""The file in which an auditor remembers one log: its key and its last sound checkpoint."""

import json
from pathlib import Path

from arena.audit import formats
from arena.audit.log import Trust
from arena.audit.report import UPGRADE, Breach, NewerFormat, Report
from arena.audit.shapes import MIB, one_of, read_object, require, text
from receipts.log import note
from sable.errors import SableError
from sable.output_files import replacing

_STATE = {"v": one_of(1), "log_key": text, "checkpoint": text}


def trust_from(log_key: str | None, path: Path | None) -> Trust:
    if log_key is not None:
        try:
            note.parse_log_key(log_key)
        except ValueError as error:
            raise SableError("invalid_input", f"--key is refused: {error}.") from None
    if path is None or not path.exists():
        return Trust(log_key)
    try:
        with path.open("rb") as file:
            state = read_object(file.read(MIB), "it")
        formats.refuse_newer(state, [1], str(path))
        require(state, _STATE, "it")
        remembered = note.open_checkpoint(state["checkpoint"], state["log_key"])
    except NewerFormat as newer:
        raise SableError(newer.code, f"{newer.message} {UPGRADE}") from None
    except (Breach, ValueError):
        # Starting afresh would forget the history that the file is there to defend.
        raise SableError(
            "bad_state", f"{path} is not a state file of `sable audit`, or is damaged."
        ) from None
    if log_key not in (None, state["log_key"]):
        raise SableError("bad_state", f"{path} remembers a log with another key. Keep a file for each log.")
    return Trust(state["log_key"], remembered)


def remember(path: Path, report: Report) -> None:
    if report.checkpoint:
        state = {"v": 1, "log_key": report.log_key, "checkpoint": report.checkpoint}
        with replacing(path) as file:
            file.write(json.dumps(state, indent=2).encode() + b"\n")
