from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request

from evals.api import documents
from evals.api.owned import EvalsView
from evals.api.schema import MonitorDocument
from evals.models import Monitor
from evals.runs import monitors
from sable.api.answers import Answer, NoContent
from sable.api.bodies import StrictBody
from sable.environment import cron
from sable.errors import SableError
from sable.limits import MAX_AMOUNT_MICRO_USD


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


class SuiteMonitor(EvalsView):
    body = MonitorBody

    def get(self, request: Request, suite_id: str) -> Answer[MonitorDocument]:
        """A suite's monitor, what it has used of this month's budget, and its latest alerts."""
        monitor = Monitor.objects.filter(suite=self.find_suite(suite_id)).first()
        if monitor is None:
            raise SableError("not_found", "This suite has no monitor. A PUT here sets one.", status=404)
        return Answer(documents.monitor_document(monitor))

    def put(self, request: Request, suite_id: str) -> Answer[MonitorDocument]:
        """Run a suite on a cron schedule in UTC, within a monthly budget."""
        monitor = monitors.save_monitor(self.find_suite(suite_id), timezone.now(), **self.body.read(request))
        return Answer(documents.monitor_document(monitor))

    def delete(self, request: Request, suite_id: str) -> NoContent:
        """Stop monitoring a suite."""
        monitors.remove_monitor(self.find_suite(suite_id))
        return NoContent()
