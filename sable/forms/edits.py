"""Whether a page still shows what is stored, and if not, what has changed.

A view names the parts that its page shows, on every request. Their digests go into the page's stamp, and are
compared when the form comes back. If any has changed, nothing is saved: the form is shown again, with the
newer value wherever its sender had typed none of their own.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, QueryDict
from django.utils.datastructures import MultiValueDict

from sable.canonical import sha256_hex
from sable.errors import SableError
from sable.forms.kept import kept_of, typed
from sable.forms.once import Result, Sending
from sable.forms.stamps import Digests, Stamp, stamp_in
from sable.reading.fields import plain_line_ends

_EDIT = "sable.edit"
_MOST_SHOWINGS = 20


class Stale(SableError):
    """For a view that cannot show the form itself. Its page then says what has changed."""

    def __init__(self) -> None:
        super().__init__("page_changed", "That was changed elsewhere after the page opened.", status=409)


@dataclass(frozen=True, slots=True)
class Part:
    """`read` and `reset` are for a part that has fields. Any other is only shown."""

    label: str
    words: str  # what it is now, for people
    value: Any = None  # what is compared, as JSON, where that is more than its words
    read: Callable[[QueryDict], Any] | None = None  # that value, as a post has it
    reset: Callable[[QueryDict], None] | None = None  # gives a post the stored value
    fit: Callable[[QueryDict], None] = lambda sent: None  # makes what was typed fit what is stored now
    is_compared: bool = True  # if not, it is only stamped, for another form or for the view to look up

    @property
    def digest(self) -> str:
        return digest_of(self.words if self.value is None else self.value)


@dataclass(frozen=True, slots=True)
class Change:
    label: str
    words: str
    is_typed_over: bool  # the sender typed another value, which the form keeps


class Edit:
    """Make it under the lock that the save takes, or confirm there that the parts are still the same."""

    def __init__(self, request: HttpRequest, parts: Iterable[Part], sent: QueryDict | None = None) -> None:
        """`sent` stands in for what the request has."""
        sent = typed(request) if sent is None else sent
        self._sent, self._stamp = sent, _stamp_of(request)
        self.typed = None if sent is None else sent.copy()
        self.changes: list[Change] = []
        self.digests: dict[str, str] = {}
        self._parts: list[Part] = []
        self._seen, self._is_posted = seen_by(request), request.method == "POST" and not kept_of(request)
        for part in parts:
            self.add(part)
        request.META[_EDIT] = self

    @property
    def may_save(self) -> bool:
        return self._is_posted and not self.changes

    def add(self, part: Part) -> None:
        self.digests[part.label] = stored = part.digest
        self._parts.append(part)
        if part.is_compared and (seen := self._seen.get(part.label, stored)) != stored:
            self._merge(part, seen, stored)

    def confirm(self) -> None:
        if self.changes:
            raise Stale

    @cached_property
    def showings(self) -> dict[str, Digests]:
        """For the stamp of a page that is drawn again instead of saved."""
        if not (self._stamp and self._sent):
            return {}
        seen, sent = self._stamp.seen, self._digests_in(self._sent)
        own = {label: digest for label, digest in sent.items() if digest != seen.get(label)}
        showings = [*self._stamp.earlier.items(), *([(self._stamp.nonce, own)] if own else ())]
        return dict(showings[-_MOST_SHOWINGS:])

    def note_saved(self, stamp: Stamp) -> None:
        """Back may show this page again, or one that led to it. Each now counts as having seen what it sent.

        So a form's own save does not make it stale, and what it sent cannot undo a later change.
        """
        sent = self._digests_in(self.typed) if self.typed else {}
        for nonce, digests in {**stamp.earlier, stamp.nonce: sent}.items():
            if digests:
                _page_of(stamp, nonce).finish(Result(stamp.page, digests=dict(digests)))

    def _digests_in(self, sent: QueryDict) -> Digests:
        return {part.label: digest_of(part.read(sent)) for part in self._parts if part.read}

    def _merge(self, part: Part, seen: str, stored: str) -> None:
        if self.typed is None or part.read is None or part.reset is None:
            self.changes.append(Change(part.label, part.words, is_typed_over=False))
        elif (sent := digest_of(part.read(self.typed))) != stored:  # typing the stored value is no conflict
            self.changes.append(Change(part.label, part.words, is_typed_over=sent != seen))
            (part.reset if sent == seen else part.fit)(self.typed)


@contextmanager
def locked_for_a_post(request: HttpRequest, lock: Callable[[], object]) -> Iterator[None]:
    """A post holds the lock from the comparison to the save. A GET takes none."""
    if request.method != "POST":
        yield
        return
    with transaction.atomic():
        lock()
        yield


def edit_of(request: HttpRequest) -> Edit | None:
    return request.META.get(_EDIT)


def seen_by(request: HttpRequest) -> dict[str, str]:
    """The digests of the page that this request's form came from."""
    stamp = _stamp_of(request)
    if stamp is None or stamp.account_id is None:
        return {}
    saved = _page_of(stamp, stamp.nonce).earlier_result() if stamp.seen else None
    return {**stamp.seen, **(saved.digests if saved else {})}


def _stamp_of(request: HttpRequest) -> Stamp | None:
    kept = kept_of(request)
    return stamp_in(kept.fields if kept else request.POST)


def _page_of(stamp: Stamp, nonce: str) -> Sending:
    assert stamp.account_id is not None
    return Sending(stamp.account_id, nonce.encode())


def digest_of(value: Any) -> str:
    return sha256_hex(json.dumps(value, sort_keys=True))[:12]


def dropping(names: str) -> Callable[[QueryDict], None]:
    """A `reset` for a form that shows what is stored wherever a post has no field. `names` is a pattern."""

    def drop(sent: QueryDict) -> None:
        for name in [name for name in sent if re.fullmatch(names, name)]:
            del sent[name]

    return drop


def parts_of(form: forms.BaseForm) -> list[Part]:
    """A part for each field that holds something stored, with its initial value."""
    parts = []
    for bound in form.visible_fields():
        if getattr(bound.field.widget, "read_only", False) or bound.field.widget.needs_multipart_form:
            continue
        texts = _texts(bound.field.prepare_value(bound.initial))
        read, reset = partial(_sent_texts, bound), partial(_set_texts, bound, texts)
        parts.append(Part(str(bound.label), _words(bound, texts), texts, read, reset))
    return parts


def _texts(value: Any) -> list[str]:
    """As a browser would send it, so that a field which was left alone reads the same."""
    values = value if isinstance(value, list | tuple) else [value]
    given = (each for each in values if each is not None and each is not False and each != "")
    return sorted("on" if each is True else plain_line_ends(str(each)) for each in given)


def _sent_texts(bound: forms.BoundField, sent: QueryDict) -> list[str]:
    return _texts(bound.field.widget.value_from_datadict(sent, MultiValueDict(), bound.html_name))


def _set_texts(bound: forms.BoundField, texts: list[str], sent: QueryDict) -> None:
    is_a_list = getattr(bound.field.widget, "allow_multiple_selected", False)
    sent.setlist(bound.html_name, texts if texts or is_a_list else [""])


def _words(bound: forms.BoundField, texts: list[str]) -> str:
    if bound.field.disabled:  # it holds too much to show
        return ""
    if isinstance(bound.field, forms.BooleanField):
        return "ticked" if texts else "not ticked"
    names = {str(key): str(name) for key, name in getattr(bound.field, "choices", ())}
    return ", ".join(names.get(text, text) for text in texts) or names.get("", "empty")
