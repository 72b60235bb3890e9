from typing import Any, get_args

from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.request import Request

from catalogue.parameters import check_extra_body
from catalogue.targets import Api
from evals.api import documents, live
from evals.api.owned import EvalsView
from evals.api.schema import ComparisonDocument, LabelledRunsDocument, RunDocument, SummaryDocument
from evals.models import Run
from evals.runs import history, lifecycle
from evals.runs.comparisons import compare
from evals.runs.reading import result_of
from sable.api.answers import Accepted, Answer, JsonLines, Paged
from sable.api.bodies import StrictBody
from sable.api.paging import page
from sable.errors import Fault, InvalidInput, SableError
from sable.limits import MAX_AMOUNT_MICRO_USD, MAX_ID_CHARS, MAX_NAME_CHARS
from sable.reading.fields import display_name
from sable.web.large_reads import take_turn_to_read


class RunBody(StrictBody):
    include_output = serializers.BooleanField(default=False)
    revision = serializers.IntegerField(min_value=1, default=None)
    variant = serializers.CharField(max_length=MAX_NAME_CHARS, allow_null=True, default=None)
    label = serializers.CharField(allow_null=True, default=None)  # type: ignore[assignment]
    provisional = serializers.BooleanField(allow_null=True, default=None)
    resume = serializers.CharField(max_length=MAX_ID_CHARS, allow_null=True, default=None)
    api = serializers.ChoiceField(get_args(Api), allow_null=True, default=None)
    extra_body = serializers.DictField(allow_null=True, default=None)
    max_cost_micro_usd = serializers.IntegerField(
        min_value=0, max_value=MAX_AMOUNT_MICRO_USD, allow_null=True, default=None
    )

    def validate_extra_body(self, body: dict[str, Any] | None) -> dict[str, Any] | None:
        try:
            return body and check_extra_body(body)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def validate_label(self, label: str | None) -> str:
        try:
            return "" if label is None else display_name(label)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class StartRun(EvalsView):
    body = RunBody

    def post(
        self, request: Request, suite_id: str
    ) -> Answer[RunDocument] | Accepted[RunDocument] | JsonLines:
        """Run a suite. `Accept: application/x-ndjson` streams it; `Prefer: respond-async` queues it."""
        suite, choices = self.find_suite(suite_id), dict(self.body.read(request))
        include_output = choices.pop("include_output")
        choices["call"] = {k: value for k in ("api", "extra_body") if (value := choices.pop(k)) is not None}
        preferences = request.headers.get("prefer", "").lower()
        in_background = "respond-async" in preferences
        if in_background and include_output:
            raise InvalidInput.at(
                "include_output", "outputs are never stored, so only a caller who waits gets them"
            )
        if in_background:
            lifecycle.queue(run := lifecycle.start(suite, **choices))
            headers = {
                "Location": reverse("api-eval-run", args=[suite.id, run.id]),
                "Preference-Applied": "respond-async",
            }
            return Accepted(result_of(run).document(), headers=headers)
        with live.about_to_wait(request, suite) as place:
            run = lifecycle.start(suite, **choices)
        if live.NDJSON in request.headers.get("accept", "").lower():
            include_waits = "wait-notices" in preferences
            return live.stream(run, place, include_output=include_output, include_waits=include_waits)
        document = live.wait_for(run, place, include_output=include_output)
        return Answer(document, headers={"x-sable-run-id": run.id})


class RunList(EvalsView):
    def get(self, request: Request, suite_id: str) -> Paged[SummaryDocument]:
        """A suite's runs with their pass rates, newest first."""
        runs = lifecycle.runs_of(self.account).filter(suite=self.find_suite(suite_id))
        return page(request, runs, documents.run_summary, order="-number")


class RunDetail(EvalsView):
    def get(self, request: Request, suite_id: str, run_id: str) -> Answer[RunDocument]:
        """A run and the result of each case that has one so far."""
        return _in_full(request, self.find_run(suite_id, run_id))


class AnyRunDetail(EvalsView):
    def get(self, request: Request, run_id: str) -> Answer[RunDocument]:
        """One of your runs, whatever its suite."""
        return _in_full(request, get_object_or_404(lifecycle.runs_of(self.account), pk=run_id))


class AcceptedRuns(EvalsView):
    required_query = {"name": str}
    query = {"label": str}

    def get(self, request: Request) -> Answer[LabelledRunsDocument]:
        """For each of your suites of this `name` and each variant, the latest run that can be a baseline."""
        if not (name := request.query_params.get("name")):
            raise InvalidInput.at("name", "is required")
        found = history.latest_accepted(
            lifecycle.runs_of(self.account), name, request.query_params.get("label")
        )
        return Answer({"data": list(map(documents.run_summary, found))})


class AcceptRun(EvalsView):
    def post(self, request: Request, suite_id: str, run_id: str) -> Answer[SummaryDocument]:
        """Let a provisional run be a baseline, once it has completed."""
        if not self.find_run(suite_id, run_id).ending:
            raise SableError("run_open", "The run is still open, so it cannot be accepted yet.", status=409)
        history.accept(run_id)
        return Answer(documents.run_summary(self.find_run(suite_id, run_id)))


class CancelRun(EvalsView):
    def post(self, request: Request, suite_id: str, run_id: str) -> Answer[RunDocument]:
        """Stop a run. Calls in flight are still charged, and a closed run stays as it is."""
        lifecycle.cancel(self.find_run(suite_id, run_id))
        return _in_full(request, self.find_run(suite_id, run_id))


class CompareRuns(EvalsView):
    required_query = {"a": str, "b": str}

    def get(self, request: Request) -> Answer[ComparisonDocument]:
        """Any two of your runs, `a` and `b`, with their cases matched by content."""
        query = request.query_params
        if missing := [key for key in "ab" if not query.get(key)]:
            raise InvalidInput(Fault(key, "give the id of a run") for key in missing)
        a, b = (get_object_or_404(lifecycle.runs_of(self.account), pk=query[key]) for key in "ab")
        comparison = compare(a, b)
        return Answer(documents.comparison_document(comparison, comparison.pairs))


def _in_full(request: Request, run: Run) -> Answer[RunDocument]:
    take_turn_to_read(request, rows=max(run.chain.length, run.chain.verdicts))
    return Answer(result_of(run).document())
