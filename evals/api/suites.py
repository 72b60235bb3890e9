"""The Evals routes. Each finds its object among the caller's own, so that anyone else's is a 404."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from evals import monitors, runs, suites
from evals.api import documents, live
from evals.comparisons import compare
from evals.content import SuiteDraft
from evals.models import Monitor, Run, Suite
from evals.suitefiles import Kind, suite_from_document
from sable.api.bodies import StrictBody
from sable.api.paging import page
from sable.api.parsers import SuiteParser
from sable.api.views import SessionView
from sable.environment import cron
from sable.errors import Fault, InvalidInput, SableError
from sable.limits import MAX_AMOUNT_MICRO_USD


class RunBody(StrictBody):
    include_output = serializers.BooleanField(default=False)
    revision = serializers.IntegerField(min_value=1, default=None)


class MonitorBody(StrictBody):
    read_only_keys = ("next_run_at", "month_used_micro_usd", "alerts")

    schedule = serializers.CharField(max_length=200)
    monthly_budget_micro_usd = serializers.IntegerField(min_value=0, max_value=MAX_AMOUNT_MICRO_USD)
    email = serializers.EmailField(max_length=254, default="", allow_blank=True, allow_null=True)

    def validate_schedule(self, text: str) -> str:
        try:
            return cron(text)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def validate_email(self, address: str | None) -> str:
        return address or ""


class EvalsView(SessionView):
    def find_suite(self, suite_id: str) -> Suite:
        return get_object_or_404(suites.suites_of(self.account), pk=suite_id)

    def find_run(self, suite_id: str, run_id: str) -> Run:
        return get_object_or_404(runs.runs_of(self.account), suite_id=suite_id, pk=run_id)


class SuiteList(EvalsView):
    parser_classes = (SuiteParser,)

    def get(self, request: Request) -> Response:
        """Your suites, newest first. `name` and `model` filter them."""
        wanted = {key: value for key in ("name", "model") if (value := request.query_params.get(key))}
        found = suites.suites_of(self.account).filter(**wanted)
        return page(request, found, documents.suite_summary, order="-number")

    def post(self, request: Request) -> Response:
        """Create a suite from `{name, model, cases}`. A refusal lists every fault."""
        draft = _draft(request)
        suite = suites.create_suite(self.account, draft)
        document = documents.suite_detail(suite, suites.warnings_of(draft))
        return Response(
            document, status=201, headers={"Location": reverse("api-eval-suite", args=[suite.id])}
        )


class SuiteDetail(EvalsView):
    parser_classes = (SuiteParser,)

    def get(self, request: Request, suite_id: str) -> Response:
        """A suite's cases and settings, and the most that a run of it can cost."""
        return Response(documents.suite_detail(self.find_suite(suite_id)))

    def put(self, request: Request, suite_id: str) -> Response:
        """Replace a suite. Its earlier runs keep the cases that they asked."""
        suite, draft = self.find_suite(suite_id), _draft(request)
        return Response(documents.suite_detail(suites.update_suite(suite, draft), suites.warnings_of(draft)))

    def delete(self, request: Request, suite_id: str) -> Response:
        """Delete a suite and its history, cancelling any open run. Its receipts stay."""
        runs.delete_suite(self.find_suite(suite_id))
        return Response(status=204)


class StartRun(EvalsView):
    def post(self, request: Request, suite_id: str) -> HttpResponseBase:
        """Run a suite. `Accept: application/x-ndjson` streams it; `Prefer: respond-async` queues it."""
        suite, body = self.find_suite(suite_id), RunBody.read(request)
        include_output = body["include_output"]
        in_background = "respond-async" in request.headers.get("prefer", "").lower()
        if in_background and include_output:
            raise InvalidInput.at(
                "include_output", "outputs are never stored, so only a caller who waits gets them"
            )
        run = runs.start(suite, revision=body["revision"])
        if in_background:
            runs.queue(run)
            headers = {
                "Location": reverse("api-eval-run", args=[suite.id, run.id]),
                "Preference-Applied": "respond-async",
            }
            return Response(documents.run_document(run), status=202, headers=headers)
        if live.NDJSON in request.headers.get("accept", "").lower():
            return live.stream(run, include_output=include_output)
        return Response(live.wait_for(run, include_output=include_output), headers={"x-sable-run-id": run.id})


class RunList(EvalsView):
    def get(self, request: Request, suite_id: str) -> Response:
        """A suite's runs with their pass rates, newest first."""
        history = runs.runs_of(self.account).filter(suite=self.find_suite(suite_id))
        return page(request, history, documents.run_summary, order="-number")


class RunDetail(EvalsView):
    def get(self, request: Request, suite_id: str, run_id: str) -> Response:
        """A run and the result of each case that has one so far."""
        return Response(documents.run_document(self.find_run(suite_id, run_id)))


class CancelRun(EvalsView):
    def post(self, request: Request, suite_id: str, run_id: str) -> Response:
        """Stop a run. Calls in flight are still charged, and a closed run stays as it is."""
        runs.cancel(self.find_run(suite_id, run_id))
        return Response(documents.run_document(self.find_run(suite_id, run_id)))


class CompareRuns(EvalsView):
    def get(self, request: Request) -> Response:
        """Any two of your runs, `a` and `b`, with their cases matched by content."""
        query = request.query_params
        if missing := [key for key in "ab" if not query.get(key)]:
            raise InvalidInput(Fault(key, "give the id of a run") for key in missing)
        a, b = (get_object_or_404(runs.runs_of(self.account), pk=query[key]) for key in "ab")
        return Response(documents.comparison_document(compare(a, b)))


class SuiteMonitor(EvalsView):
    def get(self, request: Request, suite_id: str) -> Response:
        """A suite's monitor, what it has used of this month's budget, and its latest alerts."""
        monitor = Monitor.objects.filter(suite=self.find_suite(suite_id)).first()
        if monitor is None:
            raise SableError("not_found", "This suite has no monitor. A PUT here sets one.", status=404)
        return Response(documents.monitor_document(monitor))

    def put(self, request: Request, suite_id: str) -> Response:
        """Run a suite on a cron schedule in UTC, within a monthly budget."""
        monitor = monitors.save_monitor(
            self.find_suite(suite_id), timezone.now(), **MonitorBody.read(request)
        )
        return Response(documents.monitor_document(monitor))

    def delete(self, request: Request, suite_id: str) -> Response:
        """Stop monitoring a suite."""
        monitors.remove_monitor(self.find_suite(suite_id))
        return Response(status=204)


def _draft(request: Request) -> SuiteDraft:
    body: Any = request.data
    if isinstance(body, dict):
        body = {key: value for key, value in body.items() if key not in documents.READ_ONLY_KEYS}
    return suite_from_document(body, Kind.EVAL)
