"""Check 9: each board, rebuilt from the log at the size that it names, and compared both ways."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from arena.audit import runs, seals
from arena.audit.chains import CLOCK_SKEW
from arena.audit.facts import Policy, Suite
from arena.audit.formats.version import identifier
from arena.audit.formats.version import slug as is_slug
from arena.audit.history import History
from arena.audit.report import Breach, Check, Report
from arena.audit.rows import FRANK_COLUMNS, rank, rows_of, runner_columns, unshown_history
from arena.audit.shapes import Document, ListOf, count, expect, require, show

_OBJECTS = ListOf(lambda item: type(item) is dict, most=1_000_000)
_MOST_CAVEATS = 30


@dataclass(frozen=True, slots=True)
class Boards:
    history: History
    report: Report
    log_size_before: int  # of the checkpoints fetched before and after the boards
    log_size_after: int
    is_frank: bool = False  # whether the server is new enough to have the frank columns
    as_of: datetime = field(default_factory=lambda: datetime.now(UTC))

    def check_leaderboard(self, served: Document) -> None:
        size = self._log_size(served, "The leaderboard")
        listed = self._by_slug(served.get("suites"), "The leaderboard")
        for slug in list(filter(self.history.unread.bears_on_suite, listed)):
            with self.report.checking(Check.BOARDS):
                doubtful = listed.pop(slug)
                lists = (doubtful.get("standings"), doubtful.get("superseded"))
                self._check_figures(slug, lists, f"On the leaderboard, under {slug}", of_runners=False)
        for slug, suite in self.history.suites.items():
            if not (policy := suite.current(size)) or self.history.unread.bears_on_suite(slug):
                continue
            standings, superseded = rows_of(suite, policy, size, of_runners=False)
            subject = f"On the leaderboard, under {slug}"
            with self.report.checking(Check.BOARDS):
                if board := listed.pop(slug, None):
                    if not self._is_overdue(policy, size, board):
                        rank(standings, "rank")
                    self._compare_rows(board.get("standings"), standings, f"{subject}, standings")
                    self._compare_rows(board.get("superseded"), superseded, f"{subject}, superseded")
                    self._check_heading(board, policy, size, subject)
                    self.report.counts["boards"] += 1
                # A roster is not in the log, so a challenge with no house row may be listed or not.
                elif standings or superseded or not suite.was_challenge(size):
                    raise Breach("board_hidden", f"The leaderboard leaves out {slug}.")
        if listed:
            raise Breach(
                "board_mismatch", f"The leaderboard lists {', '.join(listed)[:200]}, unlike the log."
            )

    def check_challenge_list(self, served: Document) -> None:
        expect(served, {"next": None}, "malformed", "In the list of challenges")
        listed = self._by_slug(served.get("data"), "The list of challenges")
        for slug, board in listed.items():
            with self.report.checking(Check.BOARDS):
                self.check_challenge(slug, board, f"The listed board of {slug}")
                self.report.counts["boards"] += 1
        for slug, suite in self.history.suites.items():
            is_due = suite.was_challenge(self.log_size_before) and not self.history.unread.bears_on_suite(
                slug
            )
            if is_due and slug not in listed:
                self.report.add(Check.BOARDS, "board_hidden", f"The list of challenges leaves out {slug}.")

    def check_challenge(self, slug: str, served: Document, subject: str) -> None:
        size, suite = self._log_size(served, subject), self.history.suites.get(slug, Suite())
        if self.history.unread.bears_on_suite(slug):
            require(served.get("groups"), _OBJECTS, f"{subject}, groups")
            lists = (*(group.get("standings") for group in served["groups"]), served.get("superseded"))
            self._check_figures(slug, lists, subject, of_runners=True)
            for group in served["groups"]:
                for row in group["standings"]:
                    expect(row, {"model": group.get("model")}, "board_mismatch", f"{subject}, in a group")
            return
        if not ((policy := suite.current(size)) and suite.was_challenge(size)):
            raise Breach("board_mismatch", f"{subject} is of no challenge in the log.")
        standings, superseded = rows_of(suite, policy, size, of_runners=True)
        if not self._is_overdue(policy, size, served):
            rank(standings, "rank", "model")
            rank(standings, "route_rank", "engine", "upstream_model")
        groups: dict[str, list[Document]] = {}
        for row in sorted(standings, key=lambda row: row["model"]):
            groups.setdefault(row["model"], []).append(row)
        require(served.get("groups"), _OBJECTS, f"{subject}, groups")
        for group in served["groups"]:
            require(group.get("standings"), _OBJECTS, f"{subject}, standings")
        shown = [row for group in served["groups"] for row in group["standings"]]
        ranked = [row for rows in groups.values() for row in rows]
        self._compare_rows(shown, ranked, f"{subject}, standings")
        self._compare_rows(served.get("superseded"), superseded, f"{subject}, superseded")
        rules = policy.terms["challenge"] or {}
        self._check_heading(served, policy, size, subject)
        expected = {
            **{name: rules.get(name) for name in ("mode", "models", "payer", "max_skill_bytes")},
            "judge": policy.terms["judge"],
            "comparable": policy.comparable,
            "groups": [
                {"model": model, "standings": [{"run_id": row["run_id"]} for row in rows]}
                for model, rows in groups.items()
            ],
        }
        if self.is_frank:
            closed = (run for run in suite.runs if run.contract["runner"] and run.closing_within(size))
            expected["runner_attempts"] = sum(1 for _ in closed)
        expect(served, expected, "board_mismatch", subject)

    def _check_heading(self, served: Document, policy: Policy, size: int, subject: str) -> None:
        sealed = policy.is_sealed(size)
        expected = {name: policy.terms[name] for name in ("suite", "policy_version", "total")}
        expected["tasks_sha256"] = policy.tasks_sha256(sealed=sealed)
        expected["suite_url"] = f"/v1/arena/suites/{policy.slug}"
        if "scorer" in served:  # not in release 0.1.0
            expected["scorer"] = policy.scorer
        if "metric" in served or policy.format.has_points:
            expected["metric"] = policy.metric
        if self.is_frank:
            seal = seals.seal_as_shown(policy, size, overdue=self._is_overdue(policy, size, served))
            distinct = None if sealed else served.get("distinct_tasks")
            expected |= {"sealed": sealed, "seal": seal, "distinct_tasks": distinct}
        expect(served, expected, "board_mismatch", subject)
        if not sealed:
            runs.note_distinct(served, policy, subject)

    def _is_overdue(self, policy: Policy, size: int, served: Document) -> bool:
        """Close to the hour, the server's clock decides."""
        says_so = type(seal := served.get("seal")) is dict and seal.get("status") == "overdue"
        now = self.as_of + CLOCK_SKEW if says_so else self.as_of
        return policy.is_sealed(size) and seals.is_overdue(policy, now)

    def _log_size(self, served: Document, subject: str) -> int:
        require(served.get("log_size"), count, f"{subject}, log_size")
        size: int = served["log_size"]
        if size < self.log_size_before:
            message = (
                f"{subject} stands at {size} log entries, and the log already had {self.log_size_before}."
            )
            raise Breach("stale_board", message)
        if size > self.log_size_after:
            raise Breach("board_mismatch", f"{subject} stands at {size} entries, more than the log has.")
        return size

    def _by_slug(self, boards: Any, subject: str) -> dict[str, Document]:
        require(boards, _OBJECTS, subject)
        for board in boards:
            require(board.get("suite"), is_slug, f"{subject}, a suite")
        listed = {board["suite"]: board for board in boards}
        if len(listed) != len(boards):
            raise Breach("board_mismatch", f"{subject} has a suite twice.")
        return listed

    def _compare_rows(self, served: Any, expected: list[Document], subject: str) -> None:
        _require_rows(served, subject)
        shown, due = {row["run_id"]: row for row in served}, {row["run_id"]: row for row in expected}
        for run_id in (run_id for run_id in shown if run_id not in due):
            self._report_unearned(run_id, subject)
        for run_id, row in due.items():
            with self.report.checking(Check.BOARDS, run_id):
                if run_id not in shown:
                    raise Breach(
                        "row_hidden", f"{subject}: the latest run of {show(row['model'])} is left out."
                    )
                self._compare_row(shown[run_id], row, subject)
        if not self.is_frank:
            unsaid = [line for line in unshown_history(expected) if line not in self.report.unshown]
            self.report.unshown[:0] = unsaid[: max(0, _MOST_CAVEATS - len(self.report.unshown))]
        if shown.keys() == due.keys() and [row["run_id"] for row in served] != list(due):
            self.report.add(
                Check.BOARDS, "board_mismatch", f"{subject}: the rows are doubled or out of order."
            )

    def _compare_row(self, shown: Document, due: Document, subject: str) -> None:
        if self.is_frank:
            # These two are recounted later, from the tasks and the receipts. Here they need only be there.
            expected = due | {name: shown.get(name) for name in ("answer_cost_micro_usd", "distinct_tasks")}
        else:
            expected = {name: value for name, value in due.items() if name not in FRANK_COLUMNS}
        expect(shown, self._with_skill(expected, shown), "board_mismatch", subject)
        run = self.history.runs[due["run_id"]]
        runs.check_later_fields(shown, run, "board_mismatch", subject, sealed=due["sealed"])

    def _check_figures(self, slug: str, lists: Iterable[Any], subject: str, *, of_runners: bool) -> None:
        """For a board that a newer entry may have changed. It cannot have changed a closed run's figures."""
        for rows in lists:
            _require_rows(rows, subject)
            for row in rows:
                with self.report.checking(Check.BOARDS, row["run_id"]):
                    self._check_row(row, slug, subject, of_runners=of_runners)

    def _check_row(self, row: Document, slug: str, subject: str, *, of_runners: bool) -> None:
        run, in_doubt = self.history.runs.get(row["run_id"]), self.history.is_in_doubt(row["run_id"])
        if run is None and in_doubt:
            return
        if not (
            run
            and (run.closing or in_doubt)
            and (run.policy.slug, bool(run.subject[1])) == (slug, of_runners)
        ):
            self._report_unearned(row["run_id"], subject)
            return
        if in_doubt:
            runs.check_without_closing(row, run, "board_mismatch", subject)
        sealed = run.policy.is_sealed(self.log_size_before if row.get("sealed") else self.log_size_after)
        expected = {"run_id": run.id} if in_doubt else run.columns(run.closing, sealed=sealed)
        expected |= runner_columns(run) if of_runners else {}
        expect(row, self._with_skill(expected, row), "board_mismatch", subject)
        runs.check_later_fields(row, run, "board_mismatch", subject, sealed=sealed)

    def _report_unearned(self, run_id: str, subject: str) -> None:
        message = f"{subject}: going by the log, this run has no place there."
        self.report.add(Check.BOARDS, "row_unearned", message, run_id)

    def _with_skill(self, row: Document, shown: Document) -> Document:
        """A skill that only repeats the suite's system text looks like none in a contract."""
        run = self.history.runs[row["run_id"]]
        if "runner" not in row:
            return row
        named = run.has_own_system_text or shown.get("skill_sha256") is not None
        return row | {"skill_sha256": run.contract["settings"]["system_sha256"] if named else None}


def _require_rows(rows: Any, subject: str) -> None:
    require(rows, _OBJECTS, subject)
    for row in rows:
        require(row.get("run_id"), identifier, f"{subject}, a run_id")


def shows_frank_columns(served: Any, depth: int = 3) -> bool:
    """Whether a document of boards has any of them, in a heading or a row."""
    if type(served) is not dict:
        return False
    lists = (served.get(name) for name in ("suites", "data", "groups", "standings", "superseded"))
    inner = (each for listed in lists if type(listed) is list for each in listed)
    return not FRANK_COLUMNS.isdisjoint(served) or (
        depth > 0 and any(shows_frank_columns(each, depth - 1) for each in inner)
    )
