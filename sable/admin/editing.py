"""Django's own add and change pages, as edits (see `sable/forms/`)."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.http import HttpRequest, QueryDict

from sable.forms.edits import Edit, Part, parts_of
from sable.forms.kept import bring_back

_Row = tuple[str, dict[str, list[str]]]  # its id, empty if it is new, and the texts of its fields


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


class _Table:
    def __init__(self, stored: forms.BaseInlineFormSet, seen: Mapping[str, str]) -> None:  # type: ignore[type-arg]
        self._prefix, self._blank = stored.prefix, _texts_in(stored.empty_form)
        self._seen = seen
        self.rows = [(str(form.instance.pk), _texts_in(form)) for form in stored.initial_forms]

    def read(self, sent: QueryDict) -> list[_Row]:
        rows: list[_Row] = []
        while f"{(row := f'{self._prefix}-{len(rows)}')}-id" in sent:
            texts = {name: [text] if (text := sent.get(f"{row}-{name}")) else [] for name in self._blank}
            rows.append((sent.get(f"{row}-id", ""), texts))
        return [row for row in rows if row[1] != self._blank]

    def reset(self, sent: QueryDict) -> None:
        self._write(sent, self.rows)

    def fit(self, sent: QueryDict) -> None:
        """Only rows that were typed into count. One of those that has gone becomes a new row."""
        stored, added = dict(self.rows), []
        for pk, texts in self.read(sent):
            if (row := self.row_part(pk, texts)).digest == self._seen.get(row.label):
                continue
            if pk in stored:
                stored[pk] = texts
            elif not texts.get("DELETE") and texts not in stored.values():
                added.append(("", texts))
        self._write(sent, [*stored.items(), *added])

    def row_part(self, pk: str, texts: dict[str, list[str]]) -> Part:
        return Part(f"{self._prefix} {pk}", "", texts, is_compared=False)

    def _write(self, sent: QueryDict, rows: list[_Row]) -> None:
        for name in [name for name in sent if name.startswith(f"{self._prefix}-")]:
            del sent[name]
        fields = {"TOTAL_FORMS": str(len(rows)), "INITIAL_FORMS": str(len(self.rows))}
        for place, (pk, texts) in enumerate(rows):
            fields |= {f"{place}-id": pk} | {f"{place}-{name}": "".join(text) for name, text in texts.items()}
        sent.update({f"{self._prefix}-{name}": text for name, text in fields.items()})


def table_parts(stored: Any, seen: Mapping[str, str]) -> list[Part]:
    """`stored` is an unbound inline formset."""
    table, label = _Table(stored, seen), str(stored.model._meta.verbose_name_plural).capitalize()
    words = ", ".join(str(form.instance) for form in stored.initial_forms) or "none"
    whole = Part(label, words, table.rows, table.read, table.reset, table.fit)
    return [whole, *(table.row_part(*row) for row in table.rows)]


def _texts_in(form: forms.BaseForm) -> dict[str, list[str]]:
    return {field.name: part.value for field, part in zip(form.visible_fields(), parts_of(form), strict=True)}
