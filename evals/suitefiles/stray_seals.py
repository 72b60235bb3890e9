"""A seal that is written where no reader looks for one. To skip it would publish secret tasks for good."""

import re
from collections.abc import Iterable

from sable.errors import InvalidInput

MISPLACED = (
    "a seal has no effect here; write sealed_until at the top of a suite file or a recipe, "
    "or give it in the form or with --sealed-until"
)
_SEAL = re.compile(r"\W{0,9}sealed[ _-]?until\b", re.IGNORECASE)


def refuse_stray_seal(names: Iterable[str], place: str) -> None:
    """`names` are keys, or the cells of a header or a title."""
    if any(map(_SEAL.match, names)):
        raise InvalidInput.at(place, MISPLACED)
