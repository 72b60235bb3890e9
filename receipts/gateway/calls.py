from dataclasses import dataclass, field

from catalogue.targets import Target
from catalogue.upstream.messages import Completion
from receipts.formats import Payer
from receipts.ledger.holds import Reservation
from sable.db.ids import new_id


@dataclass(frozen=True, slots=True)
class Billing:
    """A model to call, and who pays for it."""

    target: Target
    account_id: int
    payer: Payer


@dataclass(frozen=True, slots=True)
class Answered:
    """A reply, with the time that it took and what the provider bills for it, even beyond the hold."""

    completion: Completion
    latency_ms: int
    cost_micro_usd: int


@dataclass(frozen=True, slots=True)
class Call:
    billing: Billing
    held_micro_usd: int
    max_tokens: int
    texts: tuple[str, ...] = field(repr=False)  # what guardrails and the context check read
    request_id: str = field(default_factory=lambda: new_id("req"))
    stated_bytes: int | None = None  # what the context check takes the texts' size to be, if that is secret
    earlier: Answered | None = None  # read back from a file, so no engine is asked

    @property
    def is_debited(self) -> bool:
        return self.billing.payer is not Payer.RUNNER_KEY

    @property
    def reservation(self) -> Reservation:
        return Reservation(self.request_id, self.billing.account_id, self.held_micro_usd)
