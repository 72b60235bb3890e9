"""Runs made in this process. The caller's key pays the provider, so nothing is debited."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from typing import Any

from django.conf import settings
from django.db import transaction

from catalogue.files import EMBEDDED
from catalogue.upstream import embedded
from evals.client.backends import Misconfigured, RunOptions, Saving
from evals.client.local import costs, home
from evals.client.local.cores import on_one_core
from evals.client.local.mistakes import in_local_terms, mistake_in
from evals.client.local.models_by_name import NamedModel, Reach, named_model
from evals.client.progress import CANCELLING, WaitNotices, announce, announce_run, showing_progress
from evals.client.routes import Route
from evals.client.selection import Column
from evals.content import SuiteDraft, json_object, task_document
from evals.models import Run
from evals.results.run_result import RunResult, RunSummary
from evals.runner.driver import drive
from evals.runner.plan import Result
from evals.runs import history, lifecycle
from evals.runs.reading import Seen, final_result, result_of, summary_of, task_receipts
from evals.suites import saving
from evals.suites.quotes import Lineup
from receipts import chains
from receipts.formats import Payer
from sable.accounts.models import Account
from sable.errors import ErrorClass, SableError, Unreachable


class InProcess:
    def __init__(self, reach: Reach, judge: str | None) -> None:
        """With no `judge`, a suite with a rubric has no ceiling and cannot run."""
        self.stop = threading.Event()
        self.has_begun = False
        self._model: Callable[[str], NamedModel] = cache(partial(named_model, reach=reach))
        self._judge = judge or ""
        self._prepared: dict[str, tuple[saving.Prepared, Saving]] = {}  # each model's suite
        self._lineup = Lineup(
            lambda name: self._model(name).target, lambda: self._model(self._judge).target, Payer.RUNNER_KEY
        )

    @cached_property
    def _account(self) -> Account:
        return home.open_home()

    def route_of(self, model: str) -> Route:
        named = self._model(model)
        route = Route.of(named.target)
        return replace(route, engine=None) if named.address_from else route

    def judge_route(self) -> Route:
        return self.route_of(self._judge)

    def without_unknown_costs(self, suite: SuiteDraft) -> SuiteDraft:
        """Leaves out the assertions on cost that its model's lack of a price would have refused."""
        if self._model(suite.model or "").has_price or not costs.are_asserted(suite.all_tasks):
            return suite
        announce(f"Warning: the price of {suite.model} is unknown, so no assertion on cost is checked")
        variants = (
            replace(each, tasks=each.tasks and costs.unasserted(each.tasks)) for each in suite.variants
        )
        return replace(suite, tasks=costs.unasserted(suite.tasks), variants=tuple(variants))

    def quote(self, suite: SuiteDraft) -> list[int | None]:
        if not self._judge and any(task.rubrics for task in suite.all_tasks):
            return [None] * len(suite.each_variant())
        quoted = zip(suite.each_variant().values(), saving.checked_quotes(suite, self._lineup), strict=True)
        return [None if self._unpriced(asked) else terms.ceiling_micro_usd for asked, terms in quoted]

    def prepare(self, suite: SuiteDraft, where: Saving, *, is_limited: bool) -> None:
        for asked in suite.each_variant().values():
            self._check_limits(asked, is_limited)
            self._warn_of_omissions(asked)
            for model in self._models_of(asked):
                model.check_key()
        self._prepared[suite.model or ""] = saving.prepare(suite, self._lineup), where
        for asked in suite.each_variant().values():
            for endpoint in (model.endpoint for model in self._models_of(asked)):
                if endpoint.base_url == EMBEDDED:  # now, since a download would use up a call's time
                    embedded.prepare(endpoint.upstream_model, settings.SABLE_MODEL_DIR)

    def run(self, column: Column, options: RunOptions) -> RunResult:
        run, is_priced = self._open(column, options), not self._unpriced(column.asked)
        ceiling = run.ceiling_micro_usd if is_priced else None
        announce_run(run.suite.name, column.title, ceiling, options.max_cost_micro_usd)
        needs_cores = any(model.endpoint.base_url == EMBEDDED for model in self._models_of(column.asked))
        with nullcontext() if needs_cores else on_one_core():
            result = final_result(run, self._drive(run, column.title, options.include_output))
        if not result.is_closed:
            raise Unreachable("The run stalled, as when the computer sleeps, and was given up.")
        message = result.error_message and in_local_terms(result.error_message)
        result = replace(result, notes=list(map(in_local_terms, result.notes)), error_message=message)
        if is_priced:
            result = costs.with_overruns(result, run)
        else:
            result = costs.unknown(result, of_answers=not self._model(column.model).has_price)
        run.chain.refresh_from_db()
        self.has_begun |= bool(run.chain.length)
        if result.error_class and (mistake := self._mistake_in(run, result.error_class)):
            raise Misconfigured(mistake, result)
        return result

    def find_run(self, run_id: str) -> RunResult | None:
        run = lifecycle.runs_of(self._account).filter(pk=run_id).first()
        return result_of(run) if run else None

    def accept(self, run: RunResult) -> None:
        history.accept(run.run_id)

    def latest_accepted(self, name: str, label: str | None) -> list[RunSummary]:
        return list(map(summary_of, history.latest_accepted(lifecycle.runs_of(self._account), name, label)))

    def sources_of(self, name: str) -> dict[str, str]:
        suites = saving.suites_of(self._account).filter(name=name)
        return dict(suites.order_by("-number").values_list("pk", "source"))

    def cases_of(self, suite_id: str) -> list[dict[str, Any]]:
        suite = saving.read_suite(self._account.pk, suite_id, with_cases=True)
        return [task_document(task, "input") for task in suite.current.tasks] if suite else []

    def page_of(self, run: RunResult) -> str | None:
        return None

    def _models_of(self, asked: SuiteDraft) -> list[NamedModel]:
        is_judged = any(task.rubrics for task in asked.tasks)
        return [self._model(name) for name in (asked.model or "", *[self._judge] * is_judged)]

    def _unpriced(self, asked: SuiteDraft) -> list[str]:
        return [model.target.model for model in self._models_of(asked) if not model.has_price]

    def _check_limits(self, asked: SuiteDraft, is_limited: bool) -> None:
        unpriced = self._unpriced(asked)
        if unpriced and is_limited:
            advice = "--max-cost-usd cannot be kept. Remove it."
        elif asked.model in unpriced and costs.are_asserted(asked.tasks):
            advice = "no assertion on cost can be checked. Remove them, or add --allow-unchecked."
        else:
            return
        raise SableError("price_unknown", f"The price of {unpriced[0]} is unknown, so {advice}")

    def _warn_of_omissions(self, asked: SuiteDraft) -> None:
        target = self._model(asked.model or "").target
        given = {
            *json_object(asked.settings.parameters),
            *["temperature"] * (asked.settings.temperature != "0"),
        }
        if omitted := sorted(given.intersection(target.omit)):
            announce(f"Warning: {target.model} is not sent {' or '.join(omitted)}, which it does not take")

    def _open(self, column: Column, options: RunOptions) -> Run:
        account = self._account
        prepared, where = self._prepared[column.model]
        # One transaction, so that another command cannot save its own cases between the two steps.
        with transaction.atomic():
            suite = saving.save_from_file(account, prepared, where.source, where.replaces)
            asked = lifecycle.revision_to_run(suite, column.variant)
            terms, label = prepared.quotes[asked.variant], options.label or ""
            return lifecycle.start_quoted(
                suite, asked, terms, label, options.max_cost_micro_usd, Payer.RUNNER_KEY, options.provisional
            )

    def _drive(self, run: Run, title: str, include_output: bool) -> Seen:
        seen: dict[int, Result] = {}
        scored, waits = count(1), WaitNotices(announce)

        @cache
        def cancel() -> None:
            chains.record_failure(run.chain_id, ErrorClass.CANCELLED)
            announce(CANCELLING)

        def cancel_if_asked() -> bool:
            if self.stop.is_set():
                cancel()
            return False  # it never pauses, since no worker would take the run up

        with showing_progress(title, run.calls) as show_scored:

            def take(result: Result) -> None:
                if include_output:
                    seen[result.index] = result
                show_scored(next(scored))

            drive(
                lifecycle.assignment_for(run, self._lineup),
                on_result=take,
                should_pause=cancel_if_asked,
                on_wait=lambda wait: waits.show(wait.document() if wait and wait.gives_up_at else None),
            )
        return seen

    def _mistake_in(self, run: Run, error_class: str) -> str | None:
        """Only a model that has never answered in this run can have a wrong key, name or address."""
        receipts = task_receipts(run)
        if not run.chain.length:
            return mistake_in(self._model(run.model), error_class, run.chain.failure_message)
        is_unjudged = receipts.filter(passed__isnull=True).exists()
        if run.judge and is_unjudged and not receipts.filter(payload__contains='"role":"judge"').exists():
            return mistake_in(self._model(run.judge), error_class, run.chain.failure_message)
        return None
