import json
import random
import re
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import pytest
from eth_account import Account
from eth_account.messages import encode_defunct

from sable.accounts.siwe import checksum_address, compose_message, parse_message, verify_message
from sable.errors import SableError
from tests.needs import PUBLIC_DATA
from tests.sable.siwe_messages import write_message

VECTORS = PUBLIC_DATA / "data" / "siwe"
WALLET = Account.from_key(bytes(range(32)))
NOW = datetime(2026, 1, 1, tzinfo=UTC)
EXPIRY = NOW + timedelta(minutes=10)
DOMAIN = "sable.example:8443"
CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141

REQUIRED = {
    "domain": DOMAIN,
    "address": WALLET.address,
    "uri": f"https://{DOMAIN}/portal",
    "nonce": "abcd1234",
}
EVERYTHING = REQUIRED | {
    "scheme": "https",
    "statement": "Sign in to Sable.",
    "chain_id": 10,
    "issued_at": NOW,
    "expiration_time": EXPIRY,
    "not_before": NOW,
    "request_id": "req_1",
    "resources": ("urn:sable:evals", "file:///a%20b?c#d"),
}
MESSAGE = write_message(**EVERYTHING)
TO_COMPOSE = REQUIRED | {"chain_id": 10, "issued_at": NOW, "expires_at": EXPIRY}


def vectors(name):
    if not VECTORS.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="the public vectors are absent"))]
    cases = json.loads((VECTORS / f"{name}.json").read_text())
    return [pytest.param(case, id=title) for title, case in cases.items()]


def sign(text, wallet=WALLET):
    return wallet.sign_message(encode_defunct(text=text)).signature.to_0x_hex()


def refusal(function, *args, **options):
    with pytest.raises(SableError) as caught:
        function(*args, **options)
    assert caught.value.code == "invalid_sign_in"
    return caught.value


def signs_in(case):
    # The vectors give fields, and were signed with milliseconds, which write_message does not write.
    text = (
        "{domain} wants you to sign in with your Ethereum account:\n{address}\n\n{statement}\n\n"
        "URI: {uri}\nVersion: {version}\nChain ID: {chainId}\nNonce: {nonce}\nIssued At: {issuedAt}"
    ).format_map(case)
    for key, label in (("expirationTime", "Expiration Time"), ("notBefore", "Not Before")):
        text += f"\n{label}: {case[key]}" if key in case else ""
    now = datetime.fromisoformat(case["time"]) if "time" in case else NOW
    with suppress(SableError):
        message = verify_message(
            text, case["signature"], domain=case.get("domainBinding", case["domain"]), now=now
        )
        return message.nonce == case.get("matchNonce", case["nonce"])
    return False


@pytest.mark.parametrize("case", vectors("parsing_positive"))
def test_a_published_valid_message_gives_its_fields(case):
    expected = {
        re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in case["fields"].items() if value
    }
    expected["issued_at"] = datetime.fromisoformat(expected["issued_at"])
    parsed = asdict(parse_message(case["message"]))
    parsed["resources"] = list(parsed["resources"])
    assert {key: value for key, value in parsed.items() if value} == expected


@pytest.mark.parametrize("text", vectors("parsing_negative"))
def test_a_published_invalid_message_does_not_parse(text):
    assert refusal(parse_message, text).status == 400


@pytest.mark.parametrize("case", vectors("verification_positive"))
def test_a_published_good_signature_signs_in(case):
    assert signs_in(case)


@pytest.mark.parametrize("case", vectors("verification_negative"))
def test_a_published_bad_sign_in_is_refused(case):
    assert not signs_in(case)


def test_a_message_verifies_with_the_fields_it_was_given():
    message = verify_message(MESSAGE, sign(MESSAGE), domain=DOMAIN.upper(), now=NOW)
    assert asdict(message) == EVERYTHING | {"version": "1"}


def test_a_message_needs_no_optional_field():
    text = write_message(**REQUIRED, issued_at=NOW)
    message = verify_message(text, sign(text), domain=DOMAIN, now=EXPIRY)
    assert (message.address, message.statement, message.resources) == (WALLET.address, None, ())


def test_a_composed_message_verifies_and_gets_its_checksum():
    text = compose_message(**TO_COMPOSE | {"address": WALLET.address.lower()})
    message = verify_message(text, sign(text), domain=DOMAIN, now=NOW)
    assert (message.address, message.chain_id, message.expiration_time) == (WALLET.address, 10, EXPIRY)


@pytest.mark.parametrize("change", [{"nonce": "short"}, {"uri": "urn:a\nVersion: 1"}, {"address": "0x1"}])
def test_a_message_is_not_composed_from_bad_values(change):
    assert refusal(compose_message, **TO_COMPOSE | change).status == 400


def test_an_address_in_any_case_has_one_checksummed_spelling():
    address = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"
    assert checksum_address(address.lower()) == checksum_address(f"0x{address[2:].upper()}") == address


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"domain": "sable.example"}, "another site"),
        ({"now": EXPIRY}, "expired"),
        ({"now": NOW - timedelta(seconds=1)}, "not valid yet"),
        ({"text": MESSAGE.replace("abcd1234", "abcd1235")}, "not made"),
        ({"signature": sign(MESSAGE, Account.from_key(b"\x07" * 32))}, "not made"),
        ({"signature": sign(MESSAGE)[:-2]}, "65 bytes"),
        ({"signature": sign(MESSAGE)[:-2] + "05"}, "65 bytes"),
    ],
)
def test_a_faulty_sign_in_is_refused_with_its_cause(change, cause):
    good = {"text": MESSAGE, "signature": sign(MESSAGE), "domain": DOMAIN, "now": NOW}
    error = refusal(verify_message, **good | change)
    assert error.status == 401
    assert cause in error.message


@pytest.mark.parametrize("r", [0, 1, 5, CURVE_ORDER, 2**256 - 1])
@pytest.mark.parametrize("s", [0, 1, CURVE_ORDER, 2**256 - 1])
def test_a_signature_with_impossible_numbers_is_refused(r, s):
    assert refusal(verify_message, MESSAGE, f"0x{r:064x}{s:064x}1b", domain=DOMAIN, now=NOW).status == 401


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n", "\r\n", "first line"),
        ("sable.example", "[:::]", "first line"),
        (WALLET.address, WALLET.address.lower(), "EIP-55"),
        ("Sable.", "Sablé.", "statement"),
        ("Sable.", "x" * 8192, "longer than"),
        ("8443/portal", "port/portal", "URI must be"),
        ("/portal", "/%zz", "URI must be"),
        ("Chain ID: 10", "Chain ID: " + "9" * 5000, "Chain ID must be"),
        ("00:10:00Z", "00:10:00", "Expiration Time must be"),
        ("01-01T00:10", "02-30T00:10", "not a real date"),
        ("Request ID", "Request Id", "unknown"),
        ("#d", "#d\n", "after Resources"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_message_is_refused_with_its_cause(old, new, cause):
    error = refusal(parse_message, MESSAGE.replace(old, new))
    assert error.status == 400
    assert cause in error.message


def test_a_mangled_message_is_parsed_or_refused_and_never_crashes():
    chance = random.Random(1)
    for _ in range(2000):
        start = chance.randrange(len(MESSAGE))
        end = start + chance.choice([0, 1, 5, len(MESSAGE)])
        with suppress(SableError):
            parse_message(MESSAGE[:start] + chance.choice(["", *"\n\0\ud800 :9%[é"]) + MESSAGE[end:])
