"""The leaderboard, and the suites on it."""

from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from arena import boards
from arena.api import documents
from arena.api.schema import PublicSuite
from arena.boards.schema import LeaderboardDocument
from arena.models import Policy, Suite
from sable.api.answers import Answer
from sable.api.json_types import Count
from sable.api.paging import whole_number
from sable.api.views import PublicView
from sable.web.large_reads import take_turn_to_read


class Leaderboard(PublicView):
    def get(self, request: Request) -> Answer[LeaderboardDocument]:
        """Each suite's models, ranked, with the ordering and the trust model."""
        return Answer(boards.leaderboard())


class SuiteDetail(PublicView):
    query = {"policy_version": Count}

    def get(self, request: Request, slug: str) -> Answer[PublicSuite]:
        """A suite's tasks and policy, exactly as they were hashed."""
        suite = get_object_or_404(Suite.objects.select_related("policy"), slug=slug)
        version = whole_number(request, "policy_version", suite.current.version)
        policy = get_object_or_404(Policy, suite=suite, version=version)
        if not policy.is_sealed:
            take_turn_to_read(request, size_bytes=policy.tasks_bytes)
        return Answer(documents.suite_document(policy))
