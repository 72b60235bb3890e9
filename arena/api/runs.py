"""The public Arena routes."""

from django.db.models import Q
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from arena import boards
from arena.api import documents
from arena.models import Policy, Run, Suite
from receipts.models import Receipt
from sable.api.paging import page, whole_number
from sable.api.views import PublicView
from sable.errors import InvalidInput

_STARTED = ~Q(chain__lease_token="") | Q(chain__length__gt=0)
_STATUSES = {
    "queued": Q(ending="") & ~_STARTED,
    "running": Q(ending="") & _STARTED,
    "completed": Q(ending="completed"),
    "failed": Q(ending="failed"),
}


class Leaderboard(PublicView):
    def get(self, request: Request) -> Response:
        """Each suite's models, ranked, with the ordering and the trust model."""
        return Response(boards.leaderboard())


class SuiteDetail(PublicView):
    def get(self, request: Request, slug: str) -> Response:
        """A suite's tasks and policy, exactly as they were hashed."""
        suite = get_object_or_404(Suite.objects.select_related("policy"), slug=slug)
        version = whole_number(request, "policy_version", suite.current.version)
        return Response(documents.suite_document(get_object_or_404(Policy, suite=suite, version=version)))


class RunList(PublicView):
    def get(self, request: Request) -> Response:
        """Every public run, failed ones too, newest first."""
        runs, query = (
            Run.objects.select_related("chain", "policy").defer("policy__system"),
            request.query_params,
        )
        if slug := query.get("suite"):
            runs = runs.filter(suite__slug=slug)
        if model := query.get("model"):
            runs = runs.filter(model=model)
        if status := query.get("status"):
            if status not in _STATUSES:
                raise InvalidInput.at("status", f"must be one of {', '.join(_STATUSES)}")
            runs = runs.filter(_STATUSES[status])
        return page(request, runs, documents.run_summary, order="-log_index")


class RunDetail(PublicView):
    def get(self, request: Request, run_id: str) -> Response:
        """A run, its contract, and its receipts' ids."""
        runs = Run.objects.select_related("chain", "policy", "runner", "skill")
        return Response(documents.run_document(get_object_or_404(runs, pk=run_id)))


class RunReceipts(PublicView):
    def get(self, request: Request, run_id: str) -> Response:
        """A closed run's receipts in chain order."""
        receipts = Receipt.objects.filter(
            chain_id=get_object_or_404(Run, pk=run_id).chain_id, chain__shared=True
        )
        return page(request, receipts, lambda receipt: receipt.envelope, order="seq", size=1000)
