"""Where other people's code failed or was stuck, without the frames of Sable's worker."""

from __future__ import annotations

import traceback
from pathlib import Path
from types import FrameType
from typing import Any

_FOLDER = str(Path(__file__).parent)
_STUCK = "It was stuck here:\n"


def place_of_thread(frame: FrameType) -> str:
    frames = list(traceback.extract_stack(frame))
    last_of_ours = max((place for place, each in enumerate(frames) if _is_ours(each)), default=-1)
    return _STUCK + "".join(traceback.format_list(frames[last_of_ours + 1 :]))


def place_of_await(awaited: Any) -> str:
    frames = list[traceback.FrameSummary]()
    while frame := getattr(awaited, "cr_frame", None):
        frames += traceback.extract_stack(frame, limit=1)
        awaited = awaited.cr_await
    return _STUCK + "".join(traceback.format_list(frames))


def traceback_of(error: BaseException) -> str:
    """The import system's frames tell its reader nothing either."""
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [
        each for each in described.stack if not _is_ours(each) and "importlib" not in each.filename
    ]
    return "".join(described.format())


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_FOLDER)
