"""Which stored suites are a file's own, so that two projects' `cases.csv` share no history and no label."""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evals.client.backends import Backend
from evals.content import SuiteDraft
from evals.task_documents import task_document
from sable.canonical import compact_json
from sable.limits import MAX_SOURCE_CHARS

_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a file is. As text, it is the same in every checkout of the file's repository."""

    project: str  # the repository's address, or else the path of its folder
    root: Path  # that project's folder on this machine
    path: Path

    @classmethod
    def of(cls, file: Path) -> "Source":
        path = file.parent.resolve() / file.name
        root = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), path.parent)
        return cls(_project_at(root), root, path)

    def __str__(self) -> str:
        text = f"{self.project}/{self.path.relative_to(self.root).as_posix()}"
        return text.encode(errors="backslashreplace").decode()[:MAX_SOURCE_CHARS]

    def own_suites(self, name: str, draft: SuiteDraft, backend: Backend) -> list[str]:
        """The ids of the suites saved from this file, then of those that it takes over.

        It takes over a suite of its name only if that suite has lost its file, and this has half its inputs.
        """
        sources = backend.sources_of(name)
        here = (str(self), self.path.as_posix())  # the second is from before its repository had an origin
        return [suite_id for suite_id, source in sources.items() if source in here] + [
            suite_id
            for suite_id, source in sources.items()
            if source not in here
            and self._is_vacant(source)
            and _has_half_of(backend.cases_of(suite_id), draft)
        ]

    def _is_vacant(self, source: str) -> bool:
        """Whether it names no file, or a file that is gone and was not in another repository."""
        if source.startswith(f"{self.project}/"):
            path = self.root / source.removeprefix(f"{self.project}/")
        elif not (path := Path(source)).is_absolute():
            return not source
        if (repository := _repository_of(path)) and _project_at(repository) != self.project:
            return False
        return not (os.path.lexists(path) or any(glob.iglob(str(path))))  # noqa: PTH207  # a recipe takes a glob


def _repository_of(path: Path) -> Path | None:
    """A source may also lie under a bare repository on this machine, named with or without its `.git`."""
    marks = ("/.git", ".git/HEAD", "/refs/heads")
    return next((up for up in path.parents if any(os.path.lexists(f"{up}{mark}") for mark in marks)), None)


def _project_at(root: Path, hops: int = 4) -> str:
    """Git's files are read directly, since in CI git may be missing, or distrust the folder's owner."""
    git = root / ".git"
    with suppress(OSError, ValueError):
        if git.is_file():  # a worktree or a submodule
            git = root / git.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        if (git / "commondir").exists():
            git = (git / (git / "commondir").read_text(encoding="utf-8").strip()).resolve()
            root = git.parent if git.name == ".git" else git
        if origin := _ORIGIN.search((git / "config").read_text(encoding="utf-8")):
            address = origin[1].strip().removeprefix("file://").rstrip("/").removesuffix(".git").rstrip("/")
            if address.startswith(("/", ".")):
                cloned = (root / address).resolve()  # it may be a clone too, and origins may form a loop
                return _project_at(cloned, hops - 1) if hops else cloned.as_posix()
            # The SSH and HTTPS forms of an address must be equal, and neither may keep a password.
            address = address.rpartition("://")[2].rpartition("@")[2].partition("?")[0]
            return re.sub(r":(\d+/|/)?", "/", address, count=1).lower()
    return root.as_posix().rstrip("/")


def _has_half_of(cases: Sequence[dict[str, Any]], draft: SuiteDraft) -> bool:
    def asked(case: dict[str, Any]) -> str:
        return compact_json(case.get("messages") or case.get("input"))

    here = {asked(task_document(task, "input")) for task in draft.all_tasks}
    return 2 * sum(asked(case) in here for case in cases) >= len(cases)
