"""Step one: refuse what is blocked, too long or unaffordable, and hold the worst-case cost of the rest."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db.models import QuerySet

from catalogue.models import Guardrail
from receipts import keys
from receipts.gateway.calls import Call
from receipts.ledger import holds
from receipts.models import Chain
from sable.accounts.models import Token
from sable.db.prepared import prepared
from sable.errors import CallFailed, ErrorClass
from sable.reading import patterns

# Text rarely averages more, so only a prompt that plainly cannot fit is refused here. The engine, which has
# the tokenizer, decides the close cases.
MOST_BYTES_A_TOKEN = 6


def admit(
    groups: Sequence[Sequence[Call]],
    now: datetime,
    *,
    token: Token | None = None,
    chain: Chain | None = None,
    expires_at: datetime | None = None,
) -> tuple[int, CallFailed | None]:
    """Admits whole groups from the front. Returns how many, and what refused the next one.

    A run passes its `chain`, locked; ordinary chat passes the time at which its hold expires.
    """
    keys.current_signer()  # a call that could not be signed afterwards must not be made
    allowed, refusal = screen(groups)
    if not allowed:
        return 0, refusal
    reservations = [[call.reservation for call in group if call.is_debited] for group in groups[:allowed]]
    placed, shortage = holds.place(
        reservations, now=now, token=token, chain_id=chain.pk if chain else None, expires_at=expires_at
    )
    return placed, shortage or refusal


def screen(groups: Iterable[Sequence[Call]]) -> tuple[int, CallFailed | None]:
    """How many groups pass the checks that involve no money, and what refused the next one."""
    guardrails = _guardrails()
    allowed = 0
    for group in groups:
        for call in group:
            if refusal := _refusal(call, guardrails):
                return allowed, refusal
        allowed += 1
    return allowed, None


@prepared
def _guardrails() -> QuerySet[Guardrail, tuple[str, str]]:
    return Guardrail.objects.values_list("name", "pattern")


def _refusal(call: Call, guardrails: list[tuple[str, str]]) -> CallFailed | None:
    for name, pattern in guardrails:
        if any(patterns.found(pattern, text) for text in call.texts):
            return CallFailed(ErrorClass.GUARDRAIL_BLOCK, f"A prompt matches the guardrail {name!r}.")
    context_tokens = call.billing.target.context_tokens
    if context_tokens:
        size_bytes = call.stated_bytes or sum(len(text.encode()) for text in call.texts)
        fewest_tokens = size_bytes // MOST_BYTES_A_TOKEN
        if fewest_tokens + call.max_tokens > context_tokens:
            message = (
                f"A prompt and {call.max_tokens} tokens of answer do not fit a context of {context_tokens}."
            )
            return CallFailed(ErrorClass.CONTEXT_EXCEEDED, message)
    return None
