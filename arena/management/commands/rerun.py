from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from arena.reruns.published import Agreement, Published
from arena.reruns.remote import fetch_published
from evals.client.outcomes import ModelOutcome
from evals.client.report import CASES_LISTED, excerpt, table
from evals.client.running import Follower, page_of, save_suite
from evals.client.server import Server
from sable.commands import SableCommand
from sable.errors import SableError
from sable.money import format_usd
from sable.shutdown import stopping_gently
from sable.terminal import Exit


class Command(SableCommand):
    help = (
        "Repeat a public run as an eval on SABLE_URL, paid by the account of SABLE_SESSION_TOKEN, and "
        "compare it task by task with the published verdicts. Differences are reported, and exit 0."
    )
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("url", metavar="URL", help="the deployment that published the run")
        parser.add_argument("run_id", metavar="RUN_ID")
        parser.add_argument("--model", metavar="M", help="a model of your deployment; by default the run's")

    def run(self, **options: Any) -> Exit:
        server = Server.from_environment()
        published = fetch_published(options["url"], options["run_id"])
        suite = _save(server, published, options["model"] or published.contract["model"])
        with stopping_gently():
            rerun = Follower(server, suite).run(include_output=False)
        outcome = ModelOutcome(rerun["model"], rerun)
        agreement = published.compare(outcome.verdicts)
        caveats = published.caveats(rerun["model"], rerun["judge"], rerun.get("parameters"))
        for line in (
            "",
            *_differences(published, agreement),
            *_summary(published, rerun, agreement),
            *caveats,
            *rerun.get("notes", ()),
        ):
            self.say(line)
        self.say(f"It cost {format_usd(rerun['cost_micro_usd'])}: {page_of(server, rerun)}")
        if outcome.problem:
            self.say(f"The rerun has no score. {outcome.problem}")
        self.emit(_document(published, rerun, agreement) | {"caveats": caveats})
        return Exit.INCOMPLETE if outcome.problem else Exit.GOOD


def _save(server: Server, published: Published, model: str) -> dict[str, Any]:
    try:
        return save_suite(server, published.draft(model))
    except SableError as error:
        if error.code == "model_not_found":
            raise SableError(error.code, f"{error.message} Choose one with --model.", param="model") from None
        raise


def _differences(published: Published, agreement: Agreement) -> Iterator[str]:
    differing = [pair for pair in agreement.pairs if pair.differs]
    if not differing:
        return
    samples = published.settings.samples

    def shown(passes: int) -> str:
        return f"{passes}/{samples}" if samples > 1 else "pass" if passes else "fail"

    rows = [
        (
            str(pair.number),
            shown(pair.published_passes),
            shown(pair.rerun_passes),
            excerpt(published.tasks[pair.index].prompt),
        )
        for pair in differing[:CASES_LISTED]
    ]
    yield from table([("Task", "Published", "Rerun", "Prompt"), *rows])
    if len(differing) > len(rows):
        yield f"{len(differing) - len(rows)} more differ. --json lists them all."
    yield ""


def _summary(published: Published, rerun: dict[str, Any], agreement: Agreement) -> Iterator[str]:
    def score(passed: int | None) -> str:
        return "no score" if passed is None else f"{passed}/{rerun['total']}"

    yield from table(
        [
            ("Published", published.contract["model"], score(published.passed)),
            ("Rerun", rerun["model"], score(rerun["passed"])),
        ]
    )
    yield f"{agreement.agreed} of {agreement.compared} verdicts agree."
    if agreement.agreed < agreement.compared:
        chance = "" if agreement.p_value is None else f" (paired test, p = {agreement.p_value:.2g})"
        fixed, broken = len(agreement.fixed), len(agreement.broken)
        how = "only" if published.settings.samples == 1 else "more often"
        yield f"{fixed} passed {how} in the rerun, and {broken} {how} as published{chance}."


def _document(published: Published, rerun: dict[str, Any], agreement: Agreement) -> dict[str, Any]:
    comparison = asdict(agreement)
    for pair in comparison["pairs"] if published.settings.samples == 1 else ():
        del pair["published_passes"], pair["rerun_passes"]  # they would only repeat the verdicts
    original = {key: published.contract[key] for key in ("suite", "policy_version", "model")}
    return {
        "published": {
            "run_id": published.run_id,
            **original,
            "passed": published.passed,
            "total": rerun["total"],
        },
        "run": rerun,
        "tasks": comparison.pop("pairs"),
        **comparison,
    }
