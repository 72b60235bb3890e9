"""Public runs and their evidence."""

from django.db.models import Q
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from arena.api import documents
from arena.api.chosen import FILTERS, chosen_pair, filtered_runs
from arena.api.schema import HeadToHeadDocument, PublicRun, PublicRunSummary, RunnersRun
from arena.evidence import bundle_of
from arena.models import Run
from arena.runs import cancel, runs_owned_by
from arena.seals import refuse_if_sealed
from evals.results.run_result import RunStatus
from receipts.formats import ReceiptEnvelope
from receipts.models import Receipt
from sable.api.answers import Answer, JsonLines, Paged
from sable.api.json_types import Count
from sable.api.paging import page
from sable.api.views import PublicView, SessionView
from sable.errors import InvalidInput
from sable.web.large_reads import take_turn_to_read
from sable.web.visits import visit_of

_STARTED = ~Q(chain__lease_token="") | Q(chain__length__gt=0)
_STATUSES = {
    "queued": Q(ending="") & ~_STARTED,
    "running": Q(ending="") & _STARTED,
    "completed": Q(ending="completed"),
    "failed": Q(ending="failed"),
}


class RunList(PublicView):
    query = {**dict.fromkeys(FILTERS, str), "policy_version": Count, "status": RunStatus}

    def get(self, request: Request) -> Paged[PublicRunSummary]:
        """Every public run, failed ones too, newest first. `runner` is a runner's id, or `house`."""
        runs = filtered_runs(request).select_related("chain", "policy").defer("policy__system")
        if status := request.query_params.get("status"):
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
        run = get_object_or_404(Run.objects.select_related("policy"), pk=run_id)
        refuse_if_sealed(run.policy, "Its runs' receipts")
        receipts = Receipt.objects.filter(chain_id=run.chain_id, chain__shared=True)
        return page(request, receipts, lambda receipt: receipt.envelope, order="seq", size=1000)


class RunBundle(PublicView):
    def get(self, request: Request, run_id: str) -> JsonLines:
        """A closed run's evidence, as one file that `sable audit` checks with no network."""
        run = get_object_or_404(Run.objects.select_related("policy"), pk=run_id)
        if not run.policy.is_sealed:
            # A slow reader keeps the suite's line in memory, and it holds the tasks twice.
            visit_of(request).hold_memory(2 * run.policy.tasks_bytes)
        headers = {"Content-Disposition": f'attachment; filename="{run.id}.sable.jsonl"'}
        return JsonLines(bundle_of(run), headers)


class CompareRuns(PublicView):
    required_query = {"a": str, "b": str}

    def get(self, request: Request) -> Answer[HeadToHeadDocument]:
        """Two completed runs of the same tasks: where they differ, and the exact paired test."""
        return Answer(documents.head_to_head_document(chosen_pair(request)))
