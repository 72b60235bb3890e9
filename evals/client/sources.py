"""Which stored suites are a file's own, so that two projects' `cases.csv` share no history and no label."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from evals.client.backends import Backend
from evals.content import SuiteDraft, task_document
from sable.canonical import compact_json
from sable.limits import MAX_SOURCE_CHARS

_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a file is, in words that are the same in every checkout of its repository."""

    project: str  # the repository's address, or else the path of its folder
    root: Path  # that project's folder on this machine
    path: Path
    is_named: bool  # the file states its suite's name

    @classmethod
    def of(cls, file: Path, *, is_named: bool) -> "Source":
        path = file.parent.resolve() / file.name
        root = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), path.parent)
        return cls(_project_at(root), root, path, is_named)

    def __str__(self) -> str:
        text = f"{self.project}/{self.path.relative_to(self.root).as_posix()}"
        return text.encode(errors="backslashreplace").decode()[:MAX_SOURCE_CHARS]

    def own_suites(self, name: str, draft: SuiteDraft, backend: Backend) -> list[str]:
        """Their ids, those saved from this very place first.

        A suite from another place, or from none, needs two of three signs: the file states its name, the
        other file is not here as one of another folder, and this file has half of its cases.
        """
        own = []
        for suite_id, source in backend.sources_of(name).items():
            if source == str(self):
                own.append((0, suite_id))
            elif not self._is_in_another_repository(source):
                signs = self.is_named + (not self._is_in_another_folder(source))
                if signs == 2 or (signs and _has_half_of(backend.cases_of(suite_id), draft)):
                    own.append((1, suite_id))
        return [suite_id for _, suite_id in sorted(own, key=lambda each: each[0])]

    def _is_in_another_repository(self, source: str) -> bool:
        has_addresses = source and not (Path(source).is_absolute() or Path(self.project).is_absolute())
        return bool(has_addresses) and not source.startswith(f"{self.project}/")

    def _is_in_another_folder(self, source: str) -> bool:
        other = PurePosixPath(source)
        path = (
            self.root / other.relative_to(self.project) if other.is_relative_to(self.project) else Path(other)
        )
        return path.is_absolute() and path.parent != self.path.parent and os.path.lexists(path)


def _project_at(root: Path) -> str:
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
                return (root / address).resolve().as_posix()
            # Its SSH and HTTPS forms become one, and lose any token.
            address = address.rpartition("://")[2].rpartition("@")[2].partition("?")[0]
            return re.sub(r":(\d+/|/)?", "/", address, count=1).lower()
    return root.as_posix().rstrip("/")


def _has_half_of(cases: Sequence[dict[str, Any]], draft: SuiteDraft) -> bool:
    def asked(case: dict[str, Any]) -> str:
        return compact_json(case.get("messages") or case.get("input"))

    here = {asked(task_document(task, "input")) for task in draft.all_tasks}
    return 2 * sum(asked(case) in here for case in cases) >= len(cases)
