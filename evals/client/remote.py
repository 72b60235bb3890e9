"""Runs made on the deployment at SABLE_URL."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from catalogue.providers import split_name
from evals.client.backends import RunOptions, Saving
from evals.client.routes import MODELS_PATH, Route, listed_route
from evals.client.running import Follower, ceiling_in, save_suite
from evals.client.selection import Column
from evals.client.server import Server
from evals.content import SuiteDraft
from evals.results.run_result import RunResult, RunSummary
from evals.suitefiles import suite_document
from sable.background.shutdown import shutting_down
from sable.errors import InvalidInput, SableError


class OnServer:
    stop, unwritten = shutting_down, ()
    runs_at_once = 8  # within what a site allows even an account that has never had credit

    def __init__(self, server: Server) -> None:
        self.url = server.url
        self._server = server
        self._saved: dict[str | None, dict[str, Any]] = {}  # by the model
        self._followers: list[Follower] = []

    @property
    def has_begun(self) -> bool:
        return any(follower.run_id for follower in self._followers)

    @cached_property
    def _models(self) -> dict[str, Any]:
        return self._server.call("GET", MODELS_PATH)

    def route_of(self, model: str) -> Route | None:
        return listed_route(self._models, model)

    def judge_route(self) -> Route | None:
        return next((self.route_of(each["id"]) for each in self._models["data"] if each["judge"]), None)

    def check_judge(self, named: str | None) -> None:
        """Another judge gives other verdicts, so the server's never stands in for one that was named."""
        if not named or not (judge := self.judge_route()):  # saving refuses a rubric if the site has no judge
            return
        names = {named, split_name(named)[1]}
        if judge.upstream_model not in names and judge not in map(self.route_of, names):
            cause = (
                f"this server grades with {judge.model}, and not with {named}. To accept that, give "
                f"--judge {judge.model}; to run with no server, unset SABLE_SESSION_TOKEN"
            )
            raise InvalidInput.at("--judge", cause)

    def in_its_terms(self, suite: SuiteDraft) -> SuiteDraft:
        """A catalogue has its own names, so a file's `openai:chat:M` may be its `openai:M` or its `M`."""
        provider, name = split_name(suite.model or "")
        if not provider:
            return suite
        for model in dict.fromkeys([suite.model, f"{provider}:{name}"]):
            try:
                self.quote(replace(suite, model=model, tasks=suite.tasks[:1], variants=()))
            except SableError as error:
                if error.code == "model_not_found":
                    continue
            return replace(suite, model=model)
        return replace(suite, model=name)

    def quote(self, suite: SuiteDraft) -> list[int | None]:
        return list(self._server.call("POST", "/v1/evals/quote", suite_document(suite))["ceilings_micro_usd"])

    def prepare(self, suite: SuiteDraft, where: Saving, *, is_limited: bool) -> None:
        self._saved[suite.model] = save_suite(self._server, suite, where)

    def ceiling_of(self, column: Column) -> int:
        return ceiling_in(self._saved[column.model], column)

    def last_runs(self, column: Column) -> Iterator[RunSummary]:
        listed = self._server.call("GET", f"/v1/evals/{self._saved[column.model]['id']}/runs")["data"]
        return (RunSummary.from_document(run) for run in listed if run["variant"] == column.variant)

    def start(self, column: Column, options: RunOptions) -> Callable[[], RunResult]:
        self._followers.append(Follower(self._server, self._saved[column.model]))
        return self._followers[-1].start(column, options)

    def find_run(self, run_id: str) -> RunResult | None:
        try:
            return RunResult.from_document(self._server.call("GET", f"/v1/evals/runs/{run_id}"))
        except SableError as error:
            if error.status == 404:
                return None
            raise

    def accept(self, run: RunResult) -> None:
        self._server.call("POST", f"/v1/evals/{run.suite_id}/runs/{run.run_id}/accept", {})

    def latest_accepted(self, name: str, label: str | None) -> list[RunSummary]:
        found = self._server.call("GET", "/v1/evals/runs", name=name, label=label or "")["data"]
        return list(map(RunSummary.from_document, found))

    def sources_of(self, name: str) -> dict[str, str]:
        found, start = [], [""]
        while start:
            page = self._server.call("GET", "/v1/evals", name=name, start=start[0])
            found += page.get("data", ())
            start = parse_qs(urlsplit(page.get("next") or "").query).get("start", [])
        if not all("source" in suite for suite in found):
            raise self._server.too_old()
        return {suite["id"]: suite["source"] or "" for suite in found}

    def cases_of(self, suite_id: str) -> list[dict[str, Any]]:
        return list(self._server.call("GET", f"/v1/evals/{suite_id}")["cases"])

    def page_of(self, run: RunResult) -> str | None:
        return f"{self.url}/portal/evals/{run.suite_id}/runs/{run.run_id}"
