"""The public runs that a request's query names, for routes and pages alike."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from arena.head_to_head import HeadToHead, head_to_head
from arena.models import Run
from sable.api.paging import whole_number
from sable.errors import InvalidInput
from sable.web.large_reads import take_turn_to_read

HOUSE = "house"  # in place of a runner's id
FILTERS = {
    "suite": "suite__slug",
    "model": "model",
    "engine": "engine",
    "upstream_model": "upstream_model",
    "runner": "runner__runner_id",
}


def filtered_runs(request: HttpRequest) -> QuerySet[Run]:
    given: dict[str, Any] = {
        field: value for name, field in FILTERS.items() if (value := request.GET.get(name))
    }
    if given.get(FILTERS["runner"]) == HOUSE:
        given["runner"] = None
        del given[FILTERS["runner"]]
    if version := whole_number(request, "policy_version", 0):
        given["policy__version"] = version
    return Run.objects.filter(**given)


def chosen_pair(request: HttpRequest) -> HeadToHead:
    if missing := [name for name in "ab" if not request.GET.get(name)]:
        raise InvalidInput.at(missing[0], "is required: the id of a public run")
    runs = Run.objects.select_related("chain", "policy", "suite", "runner")
    a, b = (get_object_or_404(runs, pk=request.GET[name]) for name in "ab")
    if not a.policy.is_sealed:
        take_turn_to_read(request, size_bytes=a.policy.tasks_bytes, rows=a.total + b.total)
    return head_to_head(a, b)
