"""The routes of challenges: their public boards, and a runner's quote and start."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.request import Request

from arena import boards
from arena.api.documents import quote_document
from arena.api.schema import QuoteDocument, StartedRun
from arena.boards.schema import ChallengeBoard
from arena.challenges import entries
from arena.challenges.cards import card_for
from arena.challenges.entries import challenge_suites
from arena.models import Standing, Suite
from receipts.formats import Payer
from sable.api.answers import Accepted, Answer, Page
from sable.api.bodies import Body
from sable.api.views import PublicView, SessionView
from sable.web.large_reads import HEAVY_BYTES, ROW_BYTES, take_turn_to_read


class ChallengeList(PublicView):
    def get(self, request: Request) -> Answer[Page[ChallengeBoard]]:
        """Every challenge with its board, newest first."""
        take_turn_for_boards(request, challenge_suites())
        return Answer({"data": boards.challenge_boards(challenge_suites().order_by("-pk")), "next": None})


class ChallengeDetail(PublicView):
    query = {"model": str}

    def get(self, request: Request, slug: str) -> Answer[ChallengeBoard]:
        """A challenge's board. Runners are ranked only within their model."""
        suites = challenge_suites().filter(slug=slug)
        take_turn_for_boards(request, suites)
        found = boards.challenge_boards(suites, request.query_params.get("model", ""))
        if not found:
            raise Http404
        return Answer(found[0])


class QuoteBody(Body):
    model = serializers.CharField()
    payer = serializers.ChoiceField(["credits", "runner_key", "sponsor"])
    skill = serializers.CharField(required=False, allow_blank=True, allow_null=True, trim_whitespace=False)


class StartBody(QuoteBody):
    contract_sha256 = serializers.CharField()
    quoted_log_size = serializers.IntegerField(
        required=False,
        min_value=0,
        help_text="The quote's `log_size`. With it, a repeated request gets the same run, not another.",
    )


class ChallengeQuote(SessionView):
    body = QuoteBody

    def post(self, request: Request, slug: str) -> Answer[QuoteDocument]:
        """The contract that a run would have. Spends and stores nothing."""
        suite = _suite_to_quote(request, slug)
        choice = _choice(self.body.read(request))
        return Answer(quote_document(card_for(suite, self.account, choice)))


class ChallengeRuns(SessionView):
    body = StartBody

    def post(self, request: Request, slug: str) -> Accepted[StartedRun]:
        """Start the contract that was quoted, and no other. The skill becomes public."""
        suite = _suite_to_quote(request, slug)
        body = self.body.read(request)
        run = entries.start(
            suite.slug, self.account, _choice(body), body["contract_sha256"], body.get("quoted_log_size")
        )
        return Accepted({"run_id": run.id}, headers={"Location": reverse("api-arena-run", args=[run.id])})


def take_turn_for_boards(request: HttpRequest, suites: QuerySet[Suite]) -> None:
    """A challenge's board can be a heavy read, because every runner adds rows to it."""
    standings = Standing.objects.filter(policy__suite__in=suites, run__isnull=False)
    take_turn_to_read(request, rows=standings[: HEAVY_BYTES // ROW_BYTES].count())


def _suite_to_quote(request: Request, slug: str) -> Suite:
    suite = get_object_or_404(challenge_suites().select_related("policy"), slug=slug)
    take_turn_to_read(request, size_bytes=suite.current.tasks_bytes)
    return suite


def _choice(body: dict[str, Any]) -> entries.Choice:
    return entries.Choice(body["model"], Payer(body["payer"]), body.get("skill") or "")
