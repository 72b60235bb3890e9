"""What stands behind a price on a page. A run starts only if all of it is still so."""

from collections.abc import Iterable

from catalogue.targets import Target
from evals.models import Suite
from evals.suites.quotes import Quote
from sable.forms.edits import Part


def suite_part(suite: Suite, label: str = "The suite") -> Part:
    revision = suite.current
    cases = f"{revision.total:,} case{'s' * (revision.total != 1)}"
    return Part(label, f"revision {revision.number}, with {cases}")


def target_part(label: str, target: Target) -> Part:
    first = target.endpoints[0]
    sent = "".join(f", {name} {value}" for name, value in target.parameters.items())
    return Part(label, f"{target.model} ({first.upstream_model} on {first.engine}{sent})")


def run_parts(suite: Suite, quotes: Iterable[Quote]) -> list[Part]:
    """Prices are not among them: a lower one is welcome, and a higher one meets the agreed ceiling."""
    targets = {
        label: target
        for terms in quotes
        for label, target in (("The model", terms.target), ("The judge", terms.judge))
        if target
    }
    return [suite_part(suite), *(target_part(label, target) for label, target in targets.items())]
