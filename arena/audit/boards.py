"""Check 9: each board, rebuilt from the log at the size that it names, and compared both ways."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from arena.audit import runs
from arena.audit.facts import Policy, Run, Suite
from arena.audit.formats.version import identifier
from arena.audit.formats.version import slug as is_slug
from arena.audit.history import History
from arena.audit.report import Breach, Check, Report
from arena.audit.shapes import Document, ListOf, count, expect, require, show

_OBJECTS = ListOf(lambda item: type(item) is dict, most=1_000_000)


@dataclass(frozen=True, slots=True)
class Boards:
    history: History
    report: Report
    log_size_before: int  # of the checkpoints fetched before and after the boards
    log_size_after: int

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
            standings, superseded = _rows(suite, policy, size, of_runners=False)
            subject = f"On the leaderboard, under {slug}"
            with self.report.checking(Check.BOARDS):
                if board := listed.pop(slug, None):
                    self._compare_rows(board.get("standings"), _ranked(standings), f"{subject}, standings")
                    self._compare_rows(board.get("superseded"), superseded, f"{subject}, superseded")
                    expect(board, _heading(policy, board), "board_mismatch", subject)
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
        standings, superseded = _rows(suite, policy, size, of_runners=True)
        groups: dict[str, list[Document]] = {}
        for row in sorted(standings, key=lambda row: row["model"]):
            groups.setdefault(row["model"], []).append(row)
        require(served.get("groups"), _OBJECTS, f"{subject}, groups")
        for group in served["groups"]:
            require(group.get("standings"), _OBJECTS, f"{subject}, standings")
        shown = [row for group in served["groups"] for row in group["standings"]]
        ranked = [row for rows in groups.values() for row in _ranked(rows)]
        self._compare_rows(shown, ranked, f"{subject}, standings")
        self._compare_rows(served.get("superseded"), superseded, f"{subject}, superseded")
        rules = policy.terms["challenge"] or {}
        expected = _heading(policy, served) | {
            **{name: rules.get(name) for name in ("mode", "models", "payer", "max_skill_bytes")},
            "judge": policy.terms["judge"],
            "comparable": policy.comparable,
            "groups": [
                {"model": model, "standings": [{"run_id": row["run_id"]} for row in rows]}
                for model, rows in groups.items()
            ],
        }
        expect(served, expected, "board_mismatch", subject)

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
                expect(shown[run_id], self._with_skill(row, shown[run_id]), "board_mismatch", subject)
                runs.check_later_fields(shown[run_id], self.history.runs[run_id], "board_mismatch", subject)
        if shown.keys() == due.keys() and [row["run_id"] for row in served] != list(due):
            self.report.add(
                Check.BOARDS, "board_mismatch", f"{subject}: the rows are doubled or out of order."
            )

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
        expected = {"run_id": run.id} if in_doubt else run.columns(run.closing)
        expected |= _runner_columns(run) if of_runners else {}
        expect(row, self._with_skill(expected, row), "board_mismatch", subject)
        runs.check_later_fields(row, run, "board_mismatch", subject)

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


def _heading(policy: Policy, served: Document) -> Document:
    copied = {name: policy.terms[name] for name in ("suite", "tasks_sha256", "policy_version", "total")}
    later = {"scorer": policy.terms["judge"]["scorer"]} if "scorer" in served else {}  # not in release 0.1.0
    return copied | later | {"suite_url": f"/v1/arena/suites/{policy.slug}"}


def _rows(
    suite: Suite, current: Policy, size: int, *, of_runners: bool
) -> tuple[list[Document], list[Document]]:
    """Each subject's latest completed run: those under the current policy, and the others."""
    latest: dict[tuple[str, str], Run] = {}
    closed: Counter[tuple[tuple[str, str], int, str]] = Counter()
    for run in suite.runs:
        if bool(run.contract["runner"]) == of_runners and (closing := run.closing_within(size)):
            closed[run.subject, run.policy.version, closing["status"]] += 1
            if closing["status"] == "completed":
                latest[run.subject] = run
    rows = []
    for subject, run in sorted(latest.items()):
        completed, failed = (
            closed[subject, run.policy.version, status] for status in ("completed", "failed")
        )
        row = run.columns(run.closing) | {
            "rank": None,
            "attempts": completed + failed,
            "failed_attempts": failed,
        }
        rows.append(row | _runner_columns(run) if of_runners else row)
    rows.sort(key=lambda row: (row["policy_version"], row["score_bps"], row["ran_at"]), reverse=True)
    return (
        [row for row in rows if row["policy_version"] == current.version],
        [row for row in rows if row["policy_version"] != current.version],
    )


def _runner_columns(run: Run) -> Document:
    return {
        "runner": run.contract["runner"],
        "payer": run.contract["payer"],
        "key": "runner" if run.contract["payer"] == "runner_key" else "platform",
        "badge": "comparable" if run.policy.comparable else "mixed_model",
        "judge": run.policy.terms["judge"],
    }


def _ranked(rows: list[Document]) -> list[Document]:
    places: dict[int, int] = {}
    return [row | {"rank": places.setdefault(row["score_bps"], place)} for place, row in enumerate(rows, 1)]
