"""Sable runs in a child process, which calls back for the caller's functions and is kept for next time."""

import atexit
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sable.guest import FOR_PYTHON
from sable.guest.worker import Host, Message

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# A child reads these once. It is sent the others with each request.
_READ_AT_START = re.compile(r"(?i)SABLE_|SSL_|XDG_|HOME$|.*_PROXY$|.*_CA_BUNDLE$")
_STOPPING_S = 10


class _Child:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self.settings = settings
        # -P keeps the caller's own modules, such as a celery.py, from standing in for those that Sable uses.
        command, pipe = [sys.executable, "-P", "-m", "sable", FOR_PYTHON], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)

    def listen(self, host: Host, ending: Message, said: Callable[[str], object], *, at_home: bool) -> None:
        assert self.process.stdout
        try:
            for message in map(json.loads, self.process.stdout):
                if "id" in message:
                    host.take(message | {"at_home": True} if at_home else message)
                elif "say" in message:
                    with suppress(OSError, ValueError, AttributeError):
                        said(message["say"])
                else:
                    ending |= message
                    return
            self.process.stdout.close()
        finally:
            host.close()

    def close(self) -> None:
        """The end of its input makes it cancel any run, so that nothing more is spent."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(_STOPPING_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


_idle: list[_Child] = []
_lock = threading.Lock()


def run_in_a_child(
    request: Message,
    functions: Mapping[str, Callable[..., Any]],
    loop: "AbstractEventLoop | None",
    stoppers: list[Callable[[], None]],
    *,
    is_in_a_transaction: bool,
) -> Message:
    """Serves the child's calls until it ends the request. `stoppers` is given a way to cancel it."""
    environment = dict(os.environ)
    child = _child_for({name: value for name, value in environment.items() if _READ_AT_START.match(name)})
    assert child.process.stdin
    host, ending = (
        Host(child.process.stdin, functions, loop, _await_for_django if is_in_a_transaction else None),
        Message(),
    )
    stoppers.append(child.process.terminate)
    listener = threading.Thread(
        target=lambda: child.listen(
            host, ending, lambda text: sys.stderr.write(text), at_home=is_in_a_transaction
        ),
        daemon=True,
    )
    try:
        host.send(request | {"environment": environment, "folder": str(Path.cwd())})
        listener.start()
        host.serve_at_home()
    finally:
        stoppers.clear()
        if ending:
            with _lock:
                _idle.append(child)
        else:
            child.close()  # the listener is still reading, and closes the other pipe
    return ending or {
        "refusal": "Sable's process ended before the evaluation did. Any cause is printed above."
    }


def _await_for_django(awaitable: Awaitable[Any]) -> Any:
    """Django then makes an async function's queries on this thread, and so in this transaction."""
    from asgiref.sync import async_to_sync

    async def awaited() -> Any:
        return await awaitable

    return async_to_sync(awaited)()


def _child_for(settings: Mapping[str, str]) -> _Child:
    """One that is idle, or a new one, so that evaluations may overlap or nest."""
    while True:
        with _lock:
            child = _idle.pop() if _idle else None
        if child is None:
            return _Child(settings)
        if child.settings == settings and child.process.poll() is None:
            return child
        _dismiss(child)


def _dismiss(child: _Child) -> None:
    assert child.process.stdout
    child.close()
    child.process.stdout.close()


@atexit.register
def _dismiss_all() -> None:
    while _idle:
        _dismiss(_idle.pop())


if hasattr(os, "register_at_fork"):  # a fork would hold the pipes open, and the child is none of its own
    os.register_at_fork(after_in_child=_dismiss_all)
