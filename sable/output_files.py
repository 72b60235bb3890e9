"""The files that a command writes for its caller. None replaces an input, and none is left half written."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from sable.errors import InvalidInput

# Known by name, since a home's files may not exist yet, and one machine may have several homes.
_KEPT_IN_A_HOME = re.compile(r"sable\.sqlite3(-wal|-shm|-journal)?|\.env", re.IGNORECASE)


def check_outputs(by_flag: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Called before any work, so that a run is not paid for and then lost."""
    taken = {_identity(path): "a file that this command reads" for path in inputs}
    for flag, path in by_flag.items():
        if path is None:
            continue
        try:
            if _is_stream(path):
                continue
            real = Path(os.path.realpath(path))
            existing = next(each for each in (real, *real.parents) if each.exists())
            is_writable = existing.is_dir() == (existing != real) and os.access(existing, os.W_OK)
        except OSError:
            is_writable = False
        if not is_writable:
            raise InvalidInput.at(flag, f"cannot write the file {path}")
        if any(_KEPT_IN_A_HOME.fullmatch(each.name) for each in (path, real)):
            raise InvalidInput.at(flag, f"{path} is where Sable keeps a database or settings; choose another")
        if owner := taken.get(_identity(path)):
            raise InvalidInput.at(flag, f"{path} is {owner}; choose another")
        taken[_identity(path)] = f"the file of {flag} too"


@contextmanager
def keeping_room(paths: Iterable[Path | None], size_bytes: int) -> Iterator[None]:
    """Takes space beside each file until the block ends, so that it can be written if the disk then fills."""
    with ExitStack() as stack:
        for path in filter(None, paths):
            real = Path(os.path.realpath(path))
            if sys.platform == "linux" and (real.is_file() or not path.exists()):
                with suppress(OSError), ExitStack() as trial:
                    folder = next(each for each in real.parents if each.exists())
                    ballast = trial.enter_context(tempfile.TemporaryFile(dir=folder))
                    os.posix_fallocate(ballast.fileno(), 0, size_bytes)
                    stack.push(trial.pop_all())
        yield


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The old file stays until the new one is whole. A link is followed, and the owner and mode are kept."""
    if _is_stream(path):
        sys.stdout.flush()
        # Opening a redirected /dev/stdout again would empty the file behind it.
        with os.fdopen(os.dup(own), "wb") if (own := _own_descriptor(path)) else path.open("wb") as file:
            yield file
        return
    real = Path(os.path.realpath(path))
    real.parent.mkdir(parents=True, exist_ok=True)
    beside = real.parent if os.access(real.parent, os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=beside, prefix=".sable-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no old file, and only root may give a file away
            shutil.copymode(real, draft)
            if sys.platform != "win32":
                os.chown(draft, real.stat().st_uid, real.stat().st_gid)
        try:
            draft.replace(real)
        except OSError:  # it is mounted by itself, as in a container, or its folder is read-only
            _overwrite(real, draft)


def _overwrite(path: Path, draft: Path) -> None:
    with draft.open("rb") as new, path.open("r+b") as old:
        if sys.platform == "linux":  # a full disk then shows before the first byte changes
            os.posix_fallocate(old.fileno(), 0, draft.stat().st_size)
        shutil.copyfileobj(new, old)
        old.truncate()


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_dir() and (not path.is_file() or bool(_own_descriptor(path)))


def _own_descriptor(path: Path) -> int | None:
    """1 or 2, if `path` is where this process's standard output or error goes."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _identity(path: Path) -> object:
    """The same for every spelling of a file, and every link to it."""
    real = Path(os.path.realpath(path))
    return (real.stat().st_dev, real.stat().st_ino) if real.exists() else real
