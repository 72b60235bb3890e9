"""Django's own add and change pages, as edits (see `sable/forms/`)."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.http import HttpRequest, QueryDict

from sable.forms.edits import Edit, Part, parts_of
from sable.forms.kept import bring_back


@contextmanager
def as_it_was_typed(request: HttpRequest) -> Iterator[None]:
    """Django fills in a form only for a POST. One that was kept is shown that way, and is never valid."""
    method = request.method
    if bring_back(request):
        request.method = "POST"
    try:
        yield
    finally:
        request.method = method


def as_an_edit(form_class: Any, request: HttpRequest, other_parts: Callable[[], Iterable[Part]]) -> Any:
    class EditForm(form_class):  # type: ignore[misc]
        data: Any

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            parts = [] if self.instance._state.adding else [*parts_of(self), *other_parts()]
            self._edit = Edit(request, parts, self.data if self.is_bound else None)
            if self.is_bound:
                self.data = request.POST = self._edit.typed  # type: ignore[assignment]  # tables read it there

        def is_valid(self) -> bool:
            return bool(super().is_valid()) and self._edit.may_save

    return EditForm


def choose_again(context: dict[str, Any], chosen: QueryDict) -> None:
    """A list's action and rows, as they were when it could not be sent."""
    if action_form := context.get("action_form"):
        action_form.initial["action"] = chosen.get("action")
        ids = set(chosen.getlist(ACTION_CHECKBOX_NAME))
        for row in context["cl"].result_list:
            if str(row.pk) in ids:
                row.was_chosen = True
