import json
import random

import pytest

from arena.audit import formats
from arena.audit.formats import v1
from arena.audit.report import Breach
from arena.audit.shapes import read_exact
from sable.canonical import from_base64url
from tests.needs import ROOT

ENVELOPES = map(json.loads, (ROOT / "docs/vectors/receipts.jsonl").read_bytes().splitlines())
PAYLOADS = [from_base64url(envelope["receipt"]).decode() for envelope in ENVELOPES]
PIECES = ["", *' \n"\\0-1.,:[]{}é\x1f\ud800', "\\n", "\\/", "\\u0041", "null", "true", "9" * 19, ",0" * 50]


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except Breach as breach:
        return breach.message


def test_the_quick_reading_of_a_receipt_agrees_with_the_thorough_one():
    chance, accepted = random.Random(1), 0
    for _ in range(5000):
        payload = chance.choice(PAYLOADS)
        at = chance.randrange(len(payload))
        changed = payload[:at] + chance.choice(PIECES) + payload[at + chance.randrange(3) :]
        result = outcome(formats.read_receipt, changed, "It")
        assert result == outcome(read_exact, changed, v1.RECEIPT, "It")
        accepted += isinstance(result, dict)
    assert 100 < accepted < 4900


def test_usual_receipts_are_read_quickly(monkeypatch):
    monkeypatch.setattr(formats, "read_exact", None)
    assert [formats.read_receipt(payload, "It") for payload in PAYLOADS] == list(map(json.loads, PAYLOADS))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ('"v":1,', '"v": 1,'),
        ('"v":1,', '"v":1,"v":1,'),
        ('"type":"sable.receipt","v":1', '"v":1,"type":"sable.receipt"'),
        ('"adder"', '"\\u0061dder"'),
        ('"cached_tokens":0', '"cached_tokens":-0'),
    ],
)
def test_a_receipt_has_one_spelling(ours, theirs):
    with pytest.raises(Breach):
        formats.read_receipt(PAYLOADS[0].replace(ours, theirs), "It")
