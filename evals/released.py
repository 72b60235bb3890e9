"""Released names for which Sable itself has no more use. `sable/released/paths.py` leads here."""

from evals.scoring.kinds import KINDS
from evals.suitefiles import shorthand

ASSERTION_TYPES = tuple(KINDS)
VALUE_CHECKS = {name: kind.value.read for name, kind in KINDS.items()}
TYPES = {name: shorthand.known_type(name) for name in shorthand.type_names()}
LIST_TYPES = tuple(filter(shorthand.takes_a_list, TYPES))
