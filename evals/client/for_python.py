"""Serves `sable.evaluate`, one request after another. The other end is `sable/python/child.py`."""

import io
import os
import signal
import sys
import threading
from collections.abc import Mapping
from queue import SimpleQueue
from typing import Any

from django.core.management.base import CommandError
from django.db import InterfaceError, OperationalError

from evals.client import preview, progress
from evals.client.evaluation import Evaluation
from evals.client.progress import announce
from evals.guest.channel import Channel
from evals.guest.guests import Caller
from evals.management.commands.eval import Command
from evals.reports import html_report, json_report
from evals.results.outcomes import Outcome
from sable.errors import SableError
from sable.guest import callers_environment
from sable.guest.worker import Message
from sable.management.base import database_fault
from sable.management.terminal import printable

_QUIET_S = 5  # a test or a cell that is over sooner needs no lines of progress


class _Relay(io.StringIO):
    """Standard error, sent to the caller's own, which pytest or a notebook may have replaced."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def write(self, text: str) -> int:
        self._channel.send({"say": text})
        return len(text)


def serve() -> None:
    requests, is_busy = SimpleQueue[Message | None](), threading.Event()

    def take(request: Message | None) -> None:
        requests.put(request)
        if request is None and is_busy.is_set():  # the caller has gone, so nothing more may be spent
            os.kill(os.getpid(), signal.SIGTERM)

    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), take)
    os.dup2(2, 1)
    sys.stderr, progress.quiet_for_s = _Relay(channel), _QUIET_S
    parser = Command().create_parser("sable", "eval")
    while request := requests.get():
        is_busy.set()
        _take_over(request["environment"], request["folder"])
        try:
            options = vars(parser.parse_args(request["flags"]))
            options |= {"name": request["name"], "usual_name": request.get("usual_name")}
            options["python"] = options["python"] or sys.executable
            ending = _evaluate(options, Caller(channel, frozenset(request["functions"]), request["cases"]))
        except (OperationalError, InterfaceError) as error:
            ending = {"refusal": database_fault(error)}
        except (SableError, CommandError) as error:
            ending = {"refusal": printable(str(error).removeprefix("Error: "))}
        is_busy.clear()
        channel.send(ending)


def _take_over(environment: Mapping[str, str], folder: str) -> None:
    """Only what the caller has changed, so that Sable's own settings stay."""
    for name in callers_environment.keys() - environment.keys():
        os.environ.pop(name, None)
    os.environ.update(environment.items() - callers_environment.items())
    callers_environment.clear()
    callers_environment.update(environment)
    os.chdir(folder)


def _evaluate(options: dict[str, Any], caller: Caller) -> Message:
    evaluation = Evaluation(options, announce, caller)
    if options["dry_run"]:
        planned = evaluation.columns, evaluation.ceilings()
        text = printable("\n".join(preview.preview_lines(*planned)))
        return {"document": preview.preview_document(*planned), "runs": [], "text": text, "report": ""}
    outcomes = evaluation.run(wants_output=True)
    return {
        "document": json_report.document(outcomes, show_output=options["show_output"]),
        "runs": list(filter(None, map(_run_document, outcomes.each))),
        "text": printable("\n".join(evaluation.lines(outcomes, show_failing=True))),
        "report": html_report.document(outcomes),
    }


def _run_document(outcome: Outcome) -> dict[str, Any] | None:
    if outcome.run is None:
        return None
    run: dict[str, Any] = outcome.run.document(with_outputs=True) | {"traceback": outcome.traceback}
    for result in run["results"]:
        result["input"] = outcome.asked.tasks[result["index"]].prompt
    return run
