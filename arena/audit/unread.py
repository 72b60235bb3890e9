"""What the log's entries in a newer format may have changed, and so where no verdict can be given.

Every later format keeps the rule in docs/formats.md: an entry that opens or closes a run, or adds a key,
holds that id. One that names no suite and no known run may have rearranged any board.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from arena.audit.facts import Run
from arena.audit.report import Breach
from arena.audit.shapes import Document, read_json

# Any string that could be an id, at any depth, also inside a text that the entry carries.
_POSSIBLE_ID = re.compile(r'(?<=")[A-Za-z0-9_-]{1,100}+(?=\\*+")')


@dataclass(slots=True)
class Unread:
    first_named_at: dict[str, int] = field(default_factory=dict)  # the index in the log, by id
    _slugs: set[str] = field(default_factory=set)
    _any_suite: bool = False

    def bears_on_suite(self, slug: str) -> bool:
        return self._any_suite or slug in self._slugs

    def note(self, index: int, leaf: str, known_runs: Mapping[str, Run]) -> None:
        entry = json.loads(leaf)
        run_id, slug = _named(entry, "run_id"), _named(entry, "suite")
        if run_id in known_runs:
            self._slugs.add(known_runs[run_id].policy.slug)
        if slug:
            self._slugs.add(slug)
        elif not (run_id in known_runs or run_id in self.first_named_at or _named(entry, "key_id")):
            self._any_suite = True
        for name in _POSSIBLE_ID.findall(leaf):
            self.first_named_at.setdefault(name, index)


def _named(entry: Document, key: str) -> str:
    """From the entry itself, or from the policy or contract that it carries."""
    documents = [entry]
    for carried in ("policy", "contract"):
        with suppress(Breach):
            documents.append(read_json(entry.get(carried), carried))
    names = (document.get(key) for document in documents if type(document) is dict)
    return next((name for name in names if type(name) is str), "")
