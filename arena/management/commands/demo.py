import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.core.management.base import CommandParser
from rich import box
from rich.console import Console
from rich.table import Table

from arena import boards, demo, foreground, passes
from arena.boards.schema import SuiteBoard
from arena.boards.scores import ranking_bps
from arena.evidence import audit_own_boards
from arena.models import Run
from evals.content import Metric
from sable.management.base import SableCommand
from sable.management.terminal import Exit
from sable.templatetags.formats import explained, percent, usd_in_column


class Command(SableCommand):
    help = "Set everything up, run sable-core-v1 on the embedded models, check the rows and print the board."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--small", action="store_true", help="use only the smaller model")

    def run(self, **options: Any) -> Exit:
        call_command("init", verbosity=0)
        models = demo.set_up_models(small=options["small"])
        password = demo.set_up_accounts()
        try:
            return self._run_and_check(models)
        finally:
            self._say_what_next(password)  # whatever happened, since the password cannot be shown again

    def _run_and_check(self, models: list[str]) -> Exit:
        runs = foreground.finish(passes.start([demo.CORE_SUITE], models)[1])
        report, document = audit_own_boards(), boards.leaderboard()
        self.emit(document)
        self._print_board(next(board for board in document["suites"] if board["suite"] == demo.CORE_SUITE))
        unfinished = [run for run in runs if run.ending != Run.Ending.COMPLETED]
        for run in unfinished:
            self.warn(f"{run.model} has no new score. {explained(run.error_class) or 'It was interrupted.'}")
        for finding in report.findings:
            self.warn(f"Audit finding {finding.code} ({finding.run_id}): {finding.message}")
        for unknown in report.newer:
            self.warn(f"The audit is incomplete (newer_format). {unknown}")
        if not report.ok:
            return report.exit_code
        self.say(
            "Every row checked: tasks rehashed, receipts verified, scores and costs recounted from the log."
        )
        return Exit.INCOMPLETE if unfinished else Exit.GOOD

    def _print_board(self, board: SuiteBoard) -> None:
        score = "Mean points" if board["metric"] == Metric.MEAN else "Score"
        table = Table(
            "Rank", "Model", score, "Passed", "95% interval", "Cost", "Receipts", box=box.SIMPLE_HEAD
        )
        for row in board["standings"]:
            table.add_row(
                str(row["rank"]),
                row["model"],
                percent(ranking_bps(row)),
                f"{row['passed']}/{row['total']}",
                " to ".join(map(percent, row["ci95_bps"])),
                usd_in_column(row["cost_micro_usd"]),
                str(row["receipt_count"] or ""),
            )
        named = f"tasks_sha256 {board['tasks_sha256'][:16]}…" if board["tasks_sha256"] else "sealed"
        self.say(f"\n{board['name']}, {named}  (prices are nominal)")
        Console(stderr=self.as_json, markup=False, emoji=False, width=120).print(table)

    def _say_what_next(self, password: str | None) -> None:
        sable, operator = _own_command(), demo.OPERATOR
        reset = f"as before; for a new one: {sable} account {operator} --password"
        secret = f"{password}  (shown once)" if password else reset
        self.say(
            f"\nSee it at http://127.0.0.1:8000, with a challenge to try:\n  {sable} serve\n"
            f"\nSign in at /portal or /admin/:\n  name      {operator}\n  password  {secret}\n"
            "\nWhile it is serving, run an example suite of cases:\n"
            f"  {sable} account {operator} --session\n"
            f"  SABLE_SESSION_TOKEN=sess_… {sable} eval {_short(str(demo.DATA / 'example-eval.yaml'))}"
        )


def _own_command() -> str:
    """`sable` if the shell would find this very program by that name, otherwise a path to it."""
    program = shutil.which("sable", path=Path(sys.executable).parent)
    return "sable" if program is None or program == shutil.which("sable") else _short(program)


def _short(path: str) -> str:
    return shlex.quote(min(path, os.path.relpath(path), key=len))
