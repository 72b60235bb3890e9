"""Calls other people's Python functions for Sable, over JSON lines.

It runs as a script in their interpreter, so it needs only the standard library of Python 3.9. The Python API
uses the same `Host` in its caller's process.

    {"id", "function"}                       loads it; the value has "parameters", and "file" or "source"
    {"id", "function", "args", "optional"}   calls it, with those of `optional` that it has parameters for
    {"id", "abandon": true}                  gives a call up; the error says where it was stuck

A function is {"name"} with a "file", a "module" or its "source". With none, the host holds it already.
`"at_home": true` asks for the host's own thread. A reply is `MARK` and then {"id", "value"} or
{"id", "error", "traceback"}, on a line of its own.
"""

from __future__ import annotations

import contextvars
import dataclasses
import importlib
import inspect
import json
import linecache
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

MARK = b"\x1esable "  # so that nothing which the interpreter prints is taken for a reply
OPAQUE = "__opaque__"  # stands for a value that JSON cannot hold, and names its type
_EXIT_S = 2
# SQLite's connections, signals and some browsers' drivers work only on the thread that made them.
_WRONG_THREAD = re.compile(r"(same|main|different) thread|event loop in thread")
Message = dict[str, Any]


class Abandoned(BaseException):
    """Ends a call that Sable has stopped waiting for."""


class Host:
    """Any thread may hand it messages. Calls overlap on threads of its own, unless they need the home one."""

    def __init__(
        self,
        replies: IO[bytes],
        functions: Mapping[str, Callable[..., Any]],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._replies, self._functions, self._loop = replies, functions, loop
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._context, self._home_thread = contextvars.copy_context(), threading.get_ident()
        self._for_home: SimpleQueue[Message | None] = SimpleQueue()
        self._for_threads: SimpleQueue[Message | None] = SimpleQueue()
        self._threads = self._idle = 0
        self._loaded: dict[str, tuple[Callable[..., Any], inspect.Signature | None]] = {}
        self._homebound: set[str] = set()
        # By a call's id: nothing while it waits, then its thread, or its coroutine and that one's future.
        self._open: dict[int, Any] = {}
        self._is_interrupting = False

    def take(self, message: Message) -> None:
        if message.get("abandon"):
            self._abandon(message["id"])
            return
        self._open[message["id"]], message["key"] = None, json.dumps(message["function"])
        if message["key"] not in self._loaded or self._needs_home(message):
            self._for_home.put(message)
            return
        with self._lock:
            self._idle -= 1
            if self._idle < 0:
                self._idle, self._threads = 0, self._threads + 1
                threading.Thread(target=self._work, daemon=True).start()
        self._for_threads.put(message)

    def serve_at_home(self) -> None:
        """On the thread that made the host, until `close`."""
        while True:
            try:
                if not (message := self._for_home.get()):
                    return
                self._answer(message)
            except KeyboardInterrupt:
                if not self._is_interrupting:
                    raise
                self._is_interrupting = False

    def close(self) -> None:
        for call_id in list(self._open):
            self._abandon(call_id)
        self._for_home.put(None)
        for _ in range(self._threads):
            self._for_threads.put(None)

    def send(self, message: Message) -> None:
        line = b"\n" + MARK + json.dumps(message, default=_plain).encode() + b"\n"
        self._open.pop(message.get("id", 0), None)
        with self._writing, suppress(OSError, ValueError):  # Sable has gone
            self._replies.write(line)
            self._replies.flush()

    def _needs_home(self, message: Message) -> bool:
        return "args" not in message or "at_home" in message or message["key"] in self._homebound

    def _work(self) -> None:
        with suppress(Abandoned):
            while message := self._for_threads.get():
                self._context.copy().run(self._answer, message)
                with self._lock:
                    self._idle += 1

    def _answer(self, message: Message) -> None:
        call_id, is_home = message["id"], threading.get_ident() == self._home_thread
        if call_id not in self._open:
            return
        self._open[call_id] = threading.get_ident()
        try:
            if message["key"] not in self._loaded:
                found = self._find(message["function"])
                self._loaded[message["key"]] = found, _signature_of(found)
            if is_home and not self._needs_home(message):  # it came here only to be loaded
                self.take(message)
                return
            value = self._call(message)
            if call_id in self._open:
                self.send({"id": call_id, "value": value})
        except BaseException as error:
            if is_home and isinstance(error, KeyboardInterrupt):
                raise
            if call_id not in self._open:
                return
            described = _traceback_of(error)
            if not is_home and _WRONG_THREAD.search(described):
                self._homebound.add(message["key"])
                self.take(message)
            else:
                self.send({"id": call_id, "error": type(error).__name__, "traceback": described})

    def _call(self, message: Message) -> Any:
        function, signature = self._loaded[message["key"]]
        if "args" not in message:
            return _origin_of(function) | {"parameters": list(signature.parameters if signature else ())}
        value = _bound(function, signature, message["args"], message.get("optional", {}))()
        return self._awaited(message["id"], value) if inspect.isawaitable(value) else value

    def _find(self, function: Message) -> Callable[..., Any]:
        if function.keys() == {"name"}:
            return self._functions[function["name"]]
        found: Any = reduce(getattr, function["name"].split("."), _module_of(function))
        if not callable(found):
            raise TypeError(f"{function['name']} is not a function")
        return found  # type: ignore[no-any-return]

    def _awaited(self, call_id: int, awaitable: Awaitable[Any]) -> Any:
        """All on one loop, since an application's clients belong to the loop that first used them."""
        import asyncio

        async def guarded() -> tuple[Any, BaseException | None]:
            try:
                return await awaitable, None
            except BaseException as error:  # SystemExit would stop the loop under every other call
                return None, error

        future = asyncio.run_coroutine_threadsafe(guarded(), self._loop or _own_loop())
        if call_id in self._open:
            self._open[call_id] = awaitable, future
        value, error = future.result()
        if error:
            raise error
        return value

    def _abandon(self, call_id: int) -> None:
        running, frames = self._open.pop(call_id, None), list[traceback.FrameSummary]()
        if isinstance(running, tuple):
            awaited, future = running
            while frame := getattr(awaited, "cr_frame", None):
                frames += traceback.extract_stack(frame, limit=1)
                awaited = awaited.cr_await
            future.cancel()
        elif running and (frame := sys._current_frames().get(running)):
            frames = list(traceback.extract_stack(frame))
            ours = [place for place, each in enumerate(frames) if each.filename == __file__]
            frames = frames[ours[-1] + 1 :] if ours else frames
            self._interrupt(running)
        stack = "".join(traceback.format_list(frames))
        self.send(
            {"id": call_id, "error": "Abandoned", "traceback": stack and f"It was stuck here:\n{stack}"}
        )

    def _interrupt(self, thread: int) -> None:
        """Only a signal ends a sleep, and only the main thread takes one. Others stop at their next step."""
        import ctypes

        takes_signals = thread == threading.main_thread().ident and hasattr(signal, "pthread_kill")
        if takes_signals and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._is_interrupting = True
            signal.pthread_kill(thread, signal.SIGINT)
        else:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Abandoned))


_loops: list[asyncio.AbstractEventLoop] = []
_loops_lock = threading.Lock()


def _own_loop() -> asyncio.AbstractEventLoop:
    import asyncio

    with _loops_lock:
        if not _loops:
            _loops.append(asyncio.new_event_loop())
            threading.Thread(target=_loops[0].run_forever, daemon=True).start()
    return _loops[0]


def _module_of(function: Message) -> ModuleType:
    if "module" in function:
        return importlib.import_module(function["module"])
    if "source" in function:
        module, name = ModuleType("inline"), f"<code {len(linecache.cache)}>"
        linecache.cache[name] = 0, None, function["source"].splitlines(keepends=True), name  # for tracebacks
        exec(compile(function["source"], name, "exec"), vars(module))
        return module
    path = Path(function["file"])
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path[:0] = [
        folder for folder in dict.fromkeys(map(str, (root, path.parent))) if folder not in sys.path
    ]
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    if root != path.parent:  # its relative imports need its package
        return importlib.import_module(name)
    module = ModuleType(f"{name}_of_yours" if name in sys.modules else name)  # it may be called json.py
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (ValueError, TypeError):  # some built-in functions have none
        return None


def _origin_of(function: Any) -> Message:
    function = inspect.unwrap(getattr(function, "func", function))  # of a partial
    if file := getattr(sys.modules.get(getattr(function, "__module__", "")), "__file__", None):
        return {"file": file}
    with suppress(OSError, TypeError):
        return {"source": inspect.getsource(function)}  # as in a notebook
    return {}


def _bound(
    function: Callable[..., Any], signature: inspect.Signature | None, args: list[Any], optional: Message
) -> Callable[[], Any]:
    """It gets as many of `args` as it takes. A default such as `lambda output, word=word:` is left alone."""
    if signature is None:
        return partial(function, *args[:1])
    given, rest, parameters = {}, list(args), list(signature.parameters.values())
    for place, each in enumerate(parameters):
        is_open = each.default is None and parameters[0].name not in optional
        is_wanted = each.default is each.empty or not place or is_open or each.name in ("context", "options")
        if each.kind is each.VAR_POSITIONAL:
            given[each.name], rest = tuple(rest), []
        elif each.name in optional:
            given[each.name] = optional[each.name]
        elif rest and is_wanted and each.kind is not each.VAR_KEYWORD:
            given[each.name] = rest.pop(0)
    bound = inspect.BoundArguments(signature, given)  # type: ignore[arg-type,unused-ignore]
    return partial(function, *bound.args, **bound.kwargs)


def _plain(value: Any) -> Any:
    """Pydantic's models, dataclasses, and the numbers of numpy and `decimal`."""
    for method in ("model_dump", "tolist", "__float__"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return dict(value) if isinstance(value, Mapping) else {OPAQUE: type(value).__name__}


def _traceback_of(error: BaseException) -> str:
    """Without the frames of this file and of the import system, which tell its reader nothing."""
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [
        each for each in described.stack if each.filename != __file__ and "importlib" not in each.filename
    ]
    return "".join(described.format())


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever the code prints goes to standard error
    sys.stdout = sys.stderr
    sys.path[:] = [os.getcwd(), *(each for each in sys.path if each != os.path.dirname(__file__))]  # noqa: PTH109, PTH120
    sys.dont_write_bytecode = True  # a cached module would hide an edit made within the same second
    host = Host(replies, {})

    def read() -> None:
        for line in requests:
            host.take(json.loads(line))
        host.close()
        threading.Event().wait(_EXIT_S)
        os._exit(0)  # a thread that the code left behind must not keep the process alive

    threading.Thread(target=read, daemon=True).start()
    host.serve_at_home()


if __name__ == "__main__":
    main()
