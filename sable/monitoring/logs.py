"""An exception's text can quote a prompt or an answer, so the log gets only its class and its stack."""

import logging
import threading
import traceback
from typing import Any


class SafeFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # another handler may have cached the full text here
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        kind, _, frames = ei
        name = f"{kind.__module__}.{kind.__qualname__}" if kind else "no exception"
        return "".join([*traceback.format_tb(frames), name])


def log_thread_error(failure: threading.ExceptHookArgs) -> None:
    logging.getLogger("sable").error("A thread stopped on an error", exc_info=failure.exc_value)
