"""What a command needs of the place where its runs are made: a server, or this process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from evals.client.routes import Route
from evals.client.selection import Column
from evals.content import SuiteDraft
from evals.results.run_result import RunResult, RunSummary
from sable.background.shutdown import Stop
from sable.errors import SableError


@dataclass(frozen=True, slots=True)
class RunOptions:
    include_output: bool = False
    label: str | None = None
    max_cost_micro_usd: int | None = None
    provisional: bool = False  # it is no baseline until it is accepted
    call: Mapping[str, Any] = field(default_factory=dict, hash=False)  # a server's `api` and `extra_body`


@dataclass(frozen=True, slots=True)
class Saving:
    """Where a command's suite is saved. A monitored suite is never replaced, so it may get a copy."""

    source: str = ""  # where its file is
    replaces: Sequence[str] = ()  # the ids of the suites that are its own, though their source may differ


class Misconfigured(SableError):
    """A run failed on a wrong key, model or address, which no retry would mend."""

    def __init__(self, message: str, run: RunResult) -> None:
        super().__init__(run.error_class or "", message)
        self.run = run


class Backend(Protocol):
    stop: Stop  # once it is set, the runs in progress are cancelled
    runs_at_once: int

    @property
    def has_begun(self) -> bool:
        """Whether any call may have been paid for."""

    @property
    def unwritten(self) -> Sequence[str]:
        """Why the file of `--answers` lacks some."""

    def route_of(self, model: str) -> Route | None:
        """Where its calls would go. None if that is not known."""

    def judge_route(self) -> Route | None: ...

    def quote(self, suite: SuiteDraft) -> list[int | None]:
        """The ceiling of each of its runs, or None where a price is unknown. It saves nothing."""

    def prepare(self, suite: SuiteDraft, where: Saving, *, is_limited: bool) -> None:
        """Refuses whatever would keep the suite from running, under a cost limit if `is_limited`."""

    def ceiling_of(self, column: Column) -> int:
        """Like the next two, it needs the column's suite to be prepared."""

    def last_runs(self, column: Column) -> Iterator[RunSummary]:
        """Newest first."""

    def start(self, column: Column, options: RunOptions) -> Callable[[], RunResult]:
        """Opens a run, and returns what sees it to its end, which any thread may call."""

    def find_run(self, run_id: str) -> RunResult | None: ...

    def accept(self, run: RunResult) -> None:
        """Lets a provisional run be a baseline."""

    def latest_accepted(self, name: str, label: str | None) -> list[RunSummary]:
        """Of each suite of this name and each of its variants, with this label if one is given."""

    def sources_of(self, name: str) -> dict[str, str]:
        """By the id of each suite of this name, newest first. It is blank if no command saved the suite."""

    def cases_of(self, suite_id: str) -> list[dict[str, Any]]: ...

    def page_of(self, run: RunResult) -> str | None: ...
