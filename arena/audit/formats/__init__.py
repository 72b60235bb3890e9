"""Reads each signed text by the rules of the version that it states. No code is shared with the writers."""

import json
import re
from collections.abc import Collection
from typing import Any

from arena.audit.formats import v1, v2, v3
from arena.audit.formats.version import Version
from arena.audit.report import Breach, NewerFormat
from arena.audit.shapes import Document, read_exact, read_json, show, usual_spelling

VERSIONS = {1: v1.VERSION, 2: v2.VERSION, 3: v3.VERSION}
_USUAL_RECEIPT = re.compile("|".join(map(usual_spelling, (v3.RECEIPT, v1.RECEIPT))))


def refuse_newer(document: Any, known: Collection[int], subject: str) -> None:
    number = document.get("v") if type(document) is dict else None
    if type(number) is int and number > max(known):
        raise NewerFormat(f"{subject} is in version {show(number)} of its format.")


def version_of(document: Any, subject: str) -> Version:
    """A text with no usable `v` gets version 1, whose shape then says what is wrong with it."""
    refuse_newer(document, VERSIONS, subject)
    number = document.get("v") if type(document) is dict else None
    return VERSIONS[number if type(number) is int and number in VERSIONS else 1]


def read_entry(leaf: str, subject: str) -> Document:
    loose = read_json(leaf, subject)
    if type(loose) is not dict or type(loose.get("type")) is not str:
        raise Breach("bad_entry", f"{subject} has no type.")
    shape = version_of(loose, subject).entries.get(loose["type"])
    if shape is None:
        raise NewerFormat(
            f"{subject} is of the type {show(loose['type'])}, in version {show(loose.get('v'))}."
        )
    return _read(leaf, shape, subject)


def read_policy(source: Any, subject: str) -> Document:
    policy = _read(source, version_of(read_json(source, subject), subject).policy, subject)
    if (policy["tasks_sha256"] is None) == (policy.get("seal") is None):
        raise Breach("malformed", f"{subject} needs either a tasks_sha256 or a seal.")
    if policy["total"] * policy["settings"].get("samples", 1) > v2.MAX_CALLS:
        raise Breach("malformed", f"{subject} has more than {v2.MAX_CALLS:,} calls a run.")
    return policy


def read_contract(source: Any, subject: str) -> Document:
    return _read(source, version_of(read_json(source, subject), subject).contract, subject)


def read_receipt(source: str, subject: str) -> Document:
    # One pattern accepts nearly every receipt. The thorough way would cost half as much as the signature.
    if _USUAL_RECEIPT.fullmatch(source):
        receipt: Document = json.loads(source)
        return receipt
    return _read(source, version_of(read_json(source, subject), subject).receipt, subject)


def _read(source: Any, shape: Any, subject: str) -> Document:
    document: Document = read_exact(source, shape, subject)
    return document
