"""An admin's table of rows, such as a model's routes, as one part of an edit."""

from typing import Any

from django import forms
from django.http import QueryDict

from sable.forms.edits import Part, parts_of

_Row = tuple[str, dict[str, list[str]]]  # its id, empty if it is new, and the texts of its fields


class _Table:
    def __init__(self, stored: forms.BaseInlineFormSet) -> None:  # type: ignore[type-arg]
        self._prefix, self._blank = stored.prefix, _texts_in(stored.empty_form)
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
        """Django refuses a row that has gone, and has no field to say so beside. It becomes a new row."""
        stored, added = dict(self.rows), []
        for pk, texts in self.read(sent):
            if pk in stored:
                stored[pk] = texts
            elif not texts.get("DELETE") and texts not in stored.values():
                added.append(("", texts))
        self._write(sent, [*stored.items(), *added])

    def _write(self, sent: QueryDict, rows: list[_Row]) -> None:
        for name in [name for name in sent if name.startswith(f"{self._prefix}-")]:
            del sent[name]
        fields = {"TOTAL_FORMS": str(len(rows)), "INITIAL_FORMS": str(len(self.rows))}
        for place, (pk, texts) in enumerate(rows):
            fields |= {f"{place}-id": pk} | {f"{place}-{name}": "".join(text) for name, text in texts.items()}
        sent.update({f"{self._prefix}-{name}": text for name, text in fields.items()})


def table_part(stored: Any) -> Part:
    """`stored` is an unbound inline formset."""
    table, label = _Table(stored), str(stored.model._meta.verbose_name_plural).capitalize()
    words = ", ".join(str(form.instance) for form in stored.initial_forms) or "none"
    return Part(label, words, table.rows, table.read, table.reset, table.fit)


def _texts_in(form: forms.BaseForm) -> dict[str, list[str]]:
    return {field.name: part.value for field, part in zip(form.visible_fields(), parts_of(form), strict=True)}
