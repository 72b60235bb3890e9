"""Every Evals route finds its object among the caller's own, so that anyone else's is a 404."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from evals.models import Run, Suite
from evals.runs import lifecycle
from evals.suites import saving
from sable.api.views import SessionView
from sable.web.large_reads import take_turn_to_read


class EvalsView(SessionView):
    def find_suite(self, suite_id: str) -> Suite:
        return get_object_or_404(saving.suites_of(self.account), pk=suite_id)

    def find_suite_with_cases(self, suite_id: str) -> Suite:
        take_turn_to_read(self.request, size_bytes=saving.current_bytes(self.account.pk, suite_id))
        if suite := saving.read_suite(self.account.pk, suite_id, with_cases=True):
            return suite
        raise Http404

    def find_run(self, suite_id: str, run_id: str) -> Run:
        return get_object_or_404(lifecycle.runs_of(self.account), suite_id=suite_id, pk=run_id)
