"""Two rows of a board, side by side."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from arena.api.chosen import chosen_pair
from arena.api.documents import run_summary
from arena.pages import tasks
from arena.pages.shown_tasks import listing


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    match = chosen_pair(request)
    lists = {"a": match.broken, "b": match.fixed}
    only = show if (show := request.GET.get("show", "")) in lists else ""
    indexes = lists.get(only, match.fixed_or_broken)
    page = Paginator(indexes, tasks.TASKS_A_PAGE).get_page(request.GET.get("page"))
    shown = [
        task | {"pair": match.pairs[index]}
        for index, task in zip(page, tasks.numbered(match.tasks, page), strict=True)
    ]
    context = {
        "match": match,
        "sides": [("A", match.a, run_summary(match.a)), ("B", match.b, run_summary(match.b))],
        "leader": "B" if match.difference > 0 else "A",
        "document": tasks.heading_of(match.tasks),
        "only": only,
        "page": page,
        **listing(shown),
    }
    return render(request, "arena/head_to_head.html", context)
