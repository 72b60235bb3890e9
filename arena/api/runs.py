"""Public runs and their evidence."""

from django.db.models import Q
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from arena.api import documents
from arena.api.schema import PublicRun, PublicRunSummary, RunnersRun
from arena.evidence import bundle_of
from arena.models import Run
from arena.runs import cancel, runs_owned_by
from evals.api.schema import RunStatus
from receipts.formats import ReceiptEnvelope
from receipts.models import Receipt
from sable.api.answers import Answer, JsonLines, Paged
from sable.api.paging import page
from sable.api.views import PublicView, SessionView
from sable.errors import InvalidInput
from sable.front.large_reads import take_turn_to_read
from sable.front.visits import visit_of

_STARTED = ~Q(chain__lease_token="") | Q(chain__length__gt=0)
_STATUSES = {
    "queued": Q(ending="") & ~_STARTED,
    "running": Q(ending="") & _STARTED,
    "completed": Q(ending="completed"),
    "failed": Q(ending="failed"),
}


class RunList(PublicView):
    query = {"suite": str, "model": str, "status": RunStatus}

    def get(self, request: Request) -> Paged[PublicRunSummary]:
        """Every public run, failed ones too, newest first."""
        runs = Run.objects.select_related("chain", "policy").defer("policy__system")
        query = request.query_params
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
    def get(self, request: Request, run_id: str) -> Answer[PublicRun | RunnersRun]:
        """A run, its contract, and its receipts' ids."""
        runs = Run.objects.select_related("chain", "policy", "runner", "skill")
        run = get_object_or_404(runs, pk=run_id)
        take_turn_to_read(request, rows=run.receipt_count)
        return Answer(documents.run_document(run))


class CancelRun(SessionView):
    def post(self, request: Request, run_id: str) -> Answer[PublicRun | RunnersRun]:
        """Stop your run while it waits for its engine. It counts as a failed attempt."""
        own = runs_owned_by(self.account)
        cancel(get_object_or_404(own, pk=run_id))
        return Answer(documents.run_document(own.get(pk=run_id)))


class RunReceipts(PublicView):
    def get(self, request: Request, run_id: str) -> Paged[ReceiptEnvelope]:
        """A closed run's receipts in chain order."""
        receipts = Receipt.objects.filter(
            chain_id=get_object_or_404(Run, pk=run_id).chain_id, chain__shared=True
        )
        return page(request, receipts, lambda receipt: receipt.envelope, order="seq", size=1000)


class RunBundle(PublicView):
    def get(self, request: Request, run_id: str) -> JsonLines:
        """A closed run's evidence, as one file that `sable audit` checks with no network."""
        run = get_object_or_404(Run.objects.select_related("policy"), pk=run_id)
        # A slow reader keeps the suite's line in memory, and it holds the tasks twice.
        visit_of(request).hold_memory(2 * run.policy.tasks_bytes)
        headers = {"Content-Disposition": f'attachment; filename="{run.id}.sable.jsonl"'}
        return JsonLines(bundle_of(run), headers)
