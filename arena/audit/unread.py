"""What the log's entries in a newer format may have changed, and so where no verdict can be given.

docs/formats.md has the rule, which every later format keeps: an entry bears only on the run, suite or key
that it names, and one that names none of them may bear on any.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from arena.audit.facts import Run
from arena.audit.report import Breach
from arena.audit.shapes import Document, read_json


@dataclass(slots=True)
class Unread:
    _run_ids: set[str] = field(default_factory=set)
    _slugs: set[str] = field(default_factory=set)
    _any_run: bool = False
    _any_suite: bool = False
    bears_on_keys: bool = False

    def bears_on_run(self, run_id: str) -> bool:
        return self._any_run or run_id in self._run_ids

    def bears_on_suite(self, slug: str) -> bool:
        return self._any_suite or slug in self._slugs

    def note(self, entry: Document, known_runs: Mapping[str, Run]) -> None:
        run_id, slug, key_id = (_named(entry, key) for key in ("run_id", "suite", "key_id"))
        if not (run_id or slug or key_id):
            self._any_run = self._any_suite = self.bears_on_keys = True
        if key_id:
            self.bears_on_keys = True
        if slug:
            self._slugs.add(slug)
        if run_id:
            if run_id in known_runs:
                self._slugs.add(known_runs[run_id].policy.slug)
            elif not slug and run_id not in self._run_ids:
                self._any_suite = True  # a new run, which could be on any board
            self._run_ids.add(run_id)


def _named(entry: Document, key: str) -> str | None:
    """From the entry itself, or from the policy or contract that it carries."""
    documents = [entry]
    for carried in ("policy", "contract"):
        with suppress(Breach):
            documents.append(read_json(entry.get(carried), carried))
    names = (document.get(key) for document in documents if type(document) is dict)
    return next((name for name in names if type(name) is str and name), None)
