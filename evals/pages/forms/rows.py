"""Lists whose rows can be added, removed and moved, by the page's script or else by a button's post.

A list named `turn` sends each row's key under that name, in order, and then `turn-KEY-FIELD`. The key of a
stored row is its index, so that it keeps the keys that the page has no field for wherever it is moved.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, Generic, TypeVar

from django.http import QueryDict

from evals.pages.asked import pretty_json
from sable.reading.fields import plain_line_ends

_KEY = re.compile(r"n?[0-9]{1,15}")  # a new row's starts with n
NOTHING_SENT = QueryDict()


def is_editing(sent: QueryDict | None) -> bool:
    """Whether the post only changes the form's rows, and so saves nothing."""
    return sent is not None and "edit" in sent


class Row:
    def __init__(self, list_name: str, key: str, stored: dict[str, Any], sent: QueryDict) -> None:
        self.key, self.name, self.stored = key, f"{list_name}-{key}", stored
        self._shown = {field: plain_line_ends(text) for field, text in self.stored_texts().items()}
        self.texts = {
            field: plain_line_ends(sent.get(f"{self.name}-{field}", text))
            for field, text in self._shown.items()
        }
        self.errors: dict[str, list[str]] = {}  # by field
        self.is_focused = False

    def stored_texts(self) -> dict[str, str]:
        raise NotImplementedError

    def is_blank(self) -> bool:
        return not (self.stored or any(text.strip() for text in self.texts.values()))

    def is_changed(self, field: str) -> bool:
        return self.texts[field] != self._shown[field]

    def refuse(self, field: str, message: str) -> None:
        self.errors.setdefault(field, []).append(message)


R = TypeVar("R", bound=Row)


class Rows(Generic[R]):
    def __init__(self, name: str, kind: type[R], stored: Sequence[dict[str, Any]], sent: QueryDict) -> None:
        self.name, self._kind = name, kind
        self.is_sent = f"{name}-rows" in sent
        self.is_focused = False
        by_key = {str(index): item for index, item in enumerate(stored)}
        keys = dict.fromkeys(filter(_KEY.fullmatch, sent.getlist(name))) if self.is_sent else by_key
        self.rows = [kind(name, key, by_key.get(key, {}), sent) for key in keys]
        self._edit(sent.get("edit", "").split(" "))

    def __iter__(self) -> Iterator[R]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def filled(self) -> list[R]:
        return [row for row in self.rows if not row.is_blank()]

    @property
    def pattern(self) -> R:
        """The row that the script copies, with a key for it to replace."""
        return self._kind(self.name, f"_{self._kind.__name__}_", {}, NOTHING_SENT)

    def add(self, **texts: str) -> R:
        taken = {row.key for row in self.rows}
        key = next(key for number in count() if (key := f"n{number}") not in taken)
        self.rows.append(row := self._kind(self.name, key, {}, NOTHING_SENT))
        row.texts |= texts
        return row

    def _edit(self, words: list[str]) -> None:
        places = {row.name: place for place, row in enumerate(self.rows)}
        match words:
            case ["add", self.name]:
                self.add().is_focused = True
            case ["add", self.name, role]:
                self.add(role=role).is_focused = True
            case ["remove", name] if name in places:
                del self.rows[places[name]]
                self.is_focused = True
            case ["up" | "down" as way, name] if name in places:
                row = self.rows.pop(places[name])
                self.rows.insert(max(0, places[name] + (1 if way == "down" else -1)), row)
                row.is_focused = True


class JsonText:
    """A whole list in one box: to paste it, to reach keys that rows lack, or since it has too many rows."""

    def __init__(self, name: str, stored: Any, sent: QueryDict) -> None:
        self.name, self._stored = name, stored
        self.text = plain_line_ends(sent[name]) if name in sent else None  # type: ignore[arg-type]
        self.is_wanted = sent.get("edit") == f"text {name}"

    @property
    def is_used(self) -> bool:
        return self.text is not None

    def show(self, value: Any) -> None:
        self.text = pretty_json(value)

    def value(self) -> Any:
        return self._stored if self.text == pretty_json(self._stored) else self.text
