from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from arena.boards.scores import score_of_run
from arena.models import Policy, Run
from arena.pages.failures import failure_for
from evals.content import Metric
from evals.runs.notes import KEY_FAULTS, failure_of
from receipts.gateway.patience import wait_in
from sable.admin.pages import Link, RecordAdmin, admin_url, preformatted
from sable.errors import ErrorClass
from sable.money import column_usd
from sable.pages.wording import in_words, status_in_words
from sable.templatetags.formats import percent

_CANCELLED = Q(error_class=ErrorClass.CANCELLED)
_STATUSES = {
    "open": Q(ending=""),
    "completed": Q(ending=Run.Ending.COMPLETED),
    "failed": Q(ending=Run.Ending.FAILED) & ~_CANCELLED,
    "cancelled": _CANCELLED,
}


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [(status, status.capitalize()) for status in _STATUSES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        return queryset.filter(_STATUSES.get(self.value() or "", Q()))


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ("title", "run_by", "state", "result", "cost", "ran_at")
    fields = (
        *list_display,
        "id",
        "suite",
        "cause",
        "policy",
        "house_pass",
        "runner",
        "skill",
        "paid_by",
        "contract_text",
    )
    list_filter = ("suite", StatusFilter)
    list_select_related = ("suite", "policy", "chain", "runner")
    ordering = ("-log_index",)
    search_fields = ("id", "runner__username")
    search_help_text = "A whole run id or runner's name."

    def object_links(self, request: HttpRequest, obj: Run) -> list[Link]:
        receipts = admin_url("receipts_receipt_changelist", chain=obj.chain_id)
        return [("Public page", reverse("arena-run", args=[obj.pk])), ("Receipts", receipts)]

    @admin.display(description="Run")
    def title(self, run: Run) -> str:
        return run.title

    def run_by(self, run: Run) -> str:
        return str(run.runner or "the house")

    @admin.display(description="Status")
    def state(self, run: Run) -> str:
        wait = wait_in(run.chain.waiting)
        return wait["message"] if wait else status_in_words(run.status, run.error_class)

    def result(self, run: Run) -> str:
        samples = f" ({run.samples} samples a task)" if run.samples > 1 else ""
        if score := score_of_run(run):
            mean = f"{percent(score['mean_points_bps'])} mean points, " * (score["metric"] == Metric.MEAN)
            return f"{mean}{run.passed} of {run.total} passed{samples}"
        if run.error_class and run.error_class != ErrorClass.CANCELLED:
            return ErrorClass(run.error_class).label
        return f"{run.chain.verdicts} of {run.total} done{samples}"

    def paid_by(self, run: Run) -> str:
        return in_words(run.payer, "payer")

    def cost(self, run: Run) -> str:
        return column_usd(run.chain.cost_micro_usd)

    @admin.display(description="Why it stopped")
    def cause(self, run: Run) -> str:
        if run.error_class in KEY_FAULTS and (failure := failure_for(run)):
            return failure.message
        return failure_of(run.chain, run.error_class, "task") or "-"

    @admin.display(description="Contract")
    def contract_text(self, run: Run) -> str:
        return preformatted(run.contract)


@admin.register(Policy)
class PolicyAdmin(RecordAdmin):
    list_display = ("title", "published_at", "tasks_sha256")
    list_select_related = ("suite",)
    fields = ("suite", "version", "published_at", "sha256", "tasks_sha256", "logged_text", "system_message")
    list_filter = ("suite",)

    @admin.display(description="Policy")
    def title(self, policy: Policy) -> str:
        return f"{policy.suite.name}, version {policy.version}"

    @admin.display(description="Tasks' SHA-256")
    def tasks_sha256(self, policy: Policy) -> str:
        return policy.tasks_id

    def logged_text(self, policy: Policy) -> str:
        return preformatted(policy.text)

    def system_message(self, policy: Policy) -> str:
        return preformatted(policy.system)
