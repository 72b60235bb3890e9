"""What a challenge lets a runner choose from."""

from dataclasses import dataclass, replace

from django.utils import timezone

from arena.challenges.entries import Choice
from arena.contracts import PAYERS_ALLOWED, allows_model, rules_of
from arena.models import Policy
from arena.seals import refuse_if_ended
from catalogue.targets import all_targets
from receipts.formats import Payer


@dataclass(frozen=True, slots=True)
class Offer:
    models: dict[str, str]  # names by id
    payers: tuple[Payer, ...]
    max_skill_bytes: int

    def nearest(self, choice: Choice) -> Choice:
        """Keeps what this offer allows of a choice, and takes its first model or payer for the rest."""
        model = choice.model if choice.model in self.models else next(iter(self.models), choice.model)
        return replace(
            choice, model=model, payer=choice.payer if choice.payer in self.payers else self.payers[0]
        )


def offer_of(policy: Policy) -> Offer:
    refuse_if_ended(policy, timezone.now())
    rules = rules_of(policy)
    models = {target.model: target.name for target in all_targets() if allows_model(policy, target.model)}
    return Offer(models, PAYERS_ALLOWED[rules["payer"]], rules["max_skill_bytes"])
