"""Sign-In with Ethereum (EIP-4361). A message is these lines, with no newline after the last:

    [SCHEME://]DOMAIN wants you to sign in with your Ethereum account:
    ADDRESS, with its EIP-55 checksum

    [STATEMENT]

    URI: ...
    Version: 1
    Chain ID: ...
    Nonce: ...
    Issued At: ...
    [Expiration Time: ...]
    [Not Before: ...]
    [Request ID: ...]
    [Resources:
    - URI, one a line]

The signature is an EIP-191 personal signature by the address's own key. A contract wallet (EIP-1271) could be
checked only by asking a node, so it cannot sign in.
"""

import re
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from ipaddress import IPv6Address

from sable.canonical import timestamp
from sable.errors import SableError

MAX_MESSAGE_CHARS = 8192

_GREETING = " wants you to sign in with your Ethereum account:"

# RFC 3986. Every repeat is possessive, so nothing backtracks and matching takes linear time.
_PLAIN = r"A-Za-z0-9\-._~!$&'()*+,;="
_ESCAPE = "%[0-9A-Fa-f]{2}"
_SCHEME = r"[A-Za-z][A-Za-z0-9+.\-]*+"
_HOST = rf"\[(?P<ipv6>[0-9A-Fa-f:.]++)\]|(?:[{_PLAIN}]|{_ESCAPE})++"
_AUTHORITY = rf"(?:(?:[{_PLAIN}:]|{_ESCAPE})*+@)?(?:{_HOST})(?::[0-9]*+)?"
_PATH_CHARACTER = rf"[{_PLAIN}:@]|{_ESCAPE}"
_PATH_AND_QUERY = rf"(?:{_PATH_CHARACTER}|[/?])*+"

_HEADER = re.compile(rf"(?:(?P<scheme>{_SCHEME})://)?(?P<domain>{_AUTHORITY}){_GREETING}")
_URI = re.compile(
    rf"{_SCHEME}:(?://(?:{_AUTHORITY})?(?=[/?#]|\Z)|(?!//)){_PATH_AND_QUERY}(?:#{_PATH_AND_QUERY})?"
)
_ADDRESS = re.compile("0x[0-9A-Fa-f]{40}")
_STATEMENT = re.compile(rf"[{_PLAIN}:/?#\[\]@ ]*+")
_TIME = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d++)?(?:Z|[+-]\d\d:[0-5]\d)", re.ASCII | re.IGNORECASE
)
# Hardware wallets count the last byte, v, from 0, and other wallets from 27.
_SIGNATURE = re.compile("0x[0-9A-Fa-f]{128}(?:0[01]|1[BCbc])")

_FIELDS = {
    "URI": (_URI, "an absolute URI"),
    "Version": (re.compile("1"), "1"),
    "Chain ID": (re.compile("[0-9]{1,78}"), "a whole number"),
    "Nonce": (re.compile("[A-Za-z0-9]{8,}+"), "at least 8 letters or digits"),
    "Issued At": (_TIME, "an RFC 3339 time"),
    "Expiration Time": (_TIME, "an RFC 3339 time"),
    "Not Before": (_TIME, "an RFC 3339 time"),
    "Request ID": (re.compile(f"(?:{_PATH_CHARACTER})*+"), "characters that a URI's path segment allows"),
}


@dataclass(frozen=True, slots=True)
class SiweMessage:
    scheme: str | None
    domain: str
    address: str
    statement: str | None
    uri: str
    version: str
    chain_id: int
    nonce: str
    issued_at: datetime
    expiration_time: datetime | None
    not_before: datetime | None
    request_id: str | None
    resources: tuple[str, ...]


def parse_message(text: str) -> SiweMessage:
    if len(text) > MAX_MESSAGE_CHARS:
        raise _malformed(f"it is longer than {MAX_MESSAGE_CHARS} characters")
    lines = _Lines(text)
    scheme, domain = lines.header()
    # Each argument reads on from the one before, so their order is the grammar's.
    return SiweMessage(
        scheme=scheme,
        domain=domain,
        address=lines.address(),
        statement=lines.statement(),
        uri=lines.field("URI"),
        version=lines.field("Version"),
        chain_id=int(lines.field("Chain ID")),
        nonce=lines.field("Nonce"),
        issued_at=lines.time("Issued At"),
        expiration_time=lines.time("Expiration Time") if lines.next_is("Expiration Time") else None,
        not_before=lines.time("Not Before") if lines.next_is("Not Before") else None,
        request_id=lines.field("Request ID") if lines.next_is("Request ID") else None,
        resources=lines.resources(),
    )


def verify_message(text: str, signature: str, *, domain: str, now: datetime) -> SiweMessage:
    """`domain` is the host with any port. The caller must consume the nonce, or this can be replayed."""
    message = parse_message(text)
    if message.domain.lower() != domain.lower():
        raise _refused(f"The message signs in to another site. Its domain must be {domain}.")
    if message.expiration_time and now >= message.expiration_time:
        raise _refused("The message has expired. Sign a new one.")
    if message.not_before and now < message.not_before:
        raise _refused("The message is not valid yet.")
    if _signer(text, signature) != message.address:
        raise _refused("The signature was not made for this message by its address.")
    return message


def checksum_address(address: str) -> str:
    """The EIP-55 spelling of an address given in any case."""
    from eth_utils.address import to_checksum_address

    if not _ADDRESS.fullmatch(address):
        raise SableError("invalid_sign_in", "An Ethereum address is 0x and 40 hexadecimal digits.")
    return to_checksum_address(address)


def compose_message(
    address: str,
    *,
    domain: str,
    uri: str,
    chain_id: int,
    nonce: str,
    issued_at: datetime,
    expires_at: datetime,
) -> str:
    """The text for a wallet to sign. Wallets give addresses in lower case, so any case is taken."""
    text = (
        f"{domain}{_GREETING}\n{checksum_address(address)}\n\n"
        "Sign in to Sable. This is not a transaction and costs nothing.\n\n"
        f"URI: {uri}\nVersion: 1\nChain ID: {chain_id}\nNonce: {nonce}\n"
        f"Issued At: {timestamp(issued_at)}\nExpiration Time: {timestamp(expires_at)}"
    )
    parse_message(text)  # better refused now than after the user has signed it
    return text


class _Lines:
    """The unread lines of a message. Each method takes its part from the front, or raises."""

    def __init__(self, text: str) -> None:
        self._lines = deque(text.split("\n"))

    def header(self) -> tuple[str | None, str]:
        match = _match(_HEADER, self._take())
        if not match:
            raise _malformed(f'the first line must be "DOMAIN{_GREETING}"')
        return match["scheme"], match["domain"]

    def address(self) -> str:
        address = self._take()
        if not (_ADDRESS.fullmatch(address) and address == checksum_address(address)):
            raise _malformed("the second line must be an address with its EIP-55 checksum")
        return address

    def statement(self) -> str | None:
        if self._take():
            raise _malformed("a blank line must follow the address")
        statement = self._take()
        if not statement and (not self._lines or self._lines[0]):
            return None
        if not _STATEMENT.fullmatch(statement) or self._take():
            raise _malformed("the statement must be one line of URI characters and spaces, then a blank line")
        return statement

    def next_is(self, label: str) -> bool:
        return bool(self._lines) and self._lines[0].startswith(f"{label}: ")

    def field(self, label: str) -> str:
        if not self.next_is(label):
            raise _malformed(f"{label} is missing or out of order")
        pattern, expected = _FIELDS[label]
        value = self._take().removeprefix(f"{label}: ")
        if not _match(pattern, value):
            raise _malformed(f"{label} must be {expected}")
        return value

    def time(self, label: str) -> datetime:
        try:
            return datetime.fromisoformat(self.field(label).upper())
        except ValueError:
            raise _malformed(f"{label} is not a real date and time") from None

    def resources(self) -> tuple[str, ...]:
        if self._lines and self._take() != "Resources:":
            raise _malformed("a line after Issued At is empty, unknown or out of order")
        if not all(line.startswith("- ") and _match(_URI, line[2:]) for line in self._lines):
            raise _malformed('each line after Resources must be "- " and an absolute URI')
        return tuple(line[2:] for line in self._lines)

    def _take(self) -> str:
        return self._lines.popleft() if self._lines else ""


def _match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    match = pattern.fullmatch(text)
    if match and (ipv6 := match.groupdict().get("ipv6")):
        try:
            IPv6Address(ipv6)
        except ValueError:
            return None
    return match


def _signer(text: str, signature: str) -> str | None:
    # Not eth_account: its import raises the recursion limit so far that deep JSON kills the process.
    from eth_keys.datatypes import Signature
    from eth_keys.exceptions import BadSignature

    if not _SIGNATURE.fullmatch(signature):
        raise _refused("The signature must be 0x and 65 bytes in hexadecimal, as personal_sign gives it.")
    raw, body = bytes.fromhex(signature[2:]), text.encode()
    signed = b"\x19Ethereum Signed Message:\n%d%s" % (len(body), body)
    try:
        key = Signature(raw[:64] + bytes([raw[64] % 27])).recover_public_key_from_msg(signed)
        return str(key.to_checksum_address())
    except (BadSignature, ValueError):
        return None


def _malformed(cause: str) -> SableError:
    return SableError("invalid_sign_in", f"The message does not follow EIP-4361: {cause}.", param="message")


def _refused(cause: str) -> SableError:
    return SableError("invalid_sign_in", cause, status=401)
