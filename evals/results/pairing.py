"""Which case or variant of one run is which of another, even after edits."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from evals.content import Task, origin_of
from evals.scoring.assertions import Assertion

# The marks of a fingerprint, surest first: the case's id; its row and assertions; its whole text and
# assertions; its row; the part of its row that a template used.
_SURE_MARKS = "ibcrp"
_ASSERTIONS_MARK = "a"
# The Python API numbers functions of one name in order, so a number changes when a case is put before it.
_FUNCTIONS_NUMBER = re.compile(r" #[0-9]+\Z")

Match = tuple[int | None, int | None]


def fingerprint(task: Task) -> str:
    """Hashes by which a case can be found again, each after a letter that says what it is of."""
    checks = origin_of([(item.type, _lasting_value(item)) for item in task.assertions])
    rows = (task.origin or "").split()
    marks = {
        "i": task.id and origin_of(task.id),
        "b": rows and origin_of([rows[0], checks]),
        "c": origin_of([task.request or task.prompt, checks]),
        "r": rows and origin_of(rows[0]),
        "p": rows and origin_of(rows[-1]),
        _ASSERTIONS_MARK: task.assertions and checks,
    }
    return " ".join(f"{letter}{digest}" for letter, digest in marks.items() if digest)


def fingerprint_of_name(name: str) -> str:
    """For what has only a name, which is as sure a mark as an id."""
    return f"i{origin_of(name)}"


def match_fingerprints(a: Sequence[str], b: Sequence[str], *, by_assertions: bool = False) -> list[Match]:
    """Indexes in the order of `b`, then those that only `a` has. Duplicates pair by their occurrence.

    With `by_assertions`, two cases that are left over pair if no other on either side has their assertions,
    or if they have the same ones and the same place in suites where nothing has moved.
    """
    a_marks, b_marks = (list(map(_marks_of, side)) for side in (a, b))
    partners: dict[int, int] = {}  # by the index in `b`
    for letter in _SURE_MARKS + _ASSERTIONS_MARK * by_assertions:
        shared = _repeated(a_marks, letter) | _repeated(b_marks, letter) if letter == _ASSERTIONS_MARK else ()
        taken = set(partners.values())
        free: defaultdict[str | None, deque[int]] = defaultdict(deque)
        for index, marks in enumerate(a_marks):
            if index not in taken and letter in marks and marks[letter] not in shared:
                free[marks[letter]].append(index)
        for index, marks in enumerate(b_marks):
            found = None if index in partners else free.get(marks.get(letter))
            if found and _may_be_one(marks, a_marks[found[0]]):
                partners[index] = found.popleft()
    if by_assertions and len(a) == len(b) and all(i == j for j, i in partners.items()):
        for index, (old, new) in enumerate(zip(a_marks, b_marks, strict=True)):
            if _may_be_one(old, new) and old.get(_ASSERTIONS_MARK) == new.get(_ASSERTIONS_MARK):
                partners[index] = index
    removed = sorted(set(range(len(a))) - set(partners.values()))
    return [*((partners.get(index), index) for index in range(len(b))), *((i, None) for i in removed)]


def former_variant(name: str, now: Sequence[str], before: Sequence[str]) -> str | None:
    """The variant of `before` that this one of `now` continues. None if it was added beside the others."""
    if name in before:
        return name
    added = (each for each in now[1:] if each not in before)
    removed = (each for each in before[1:] if each not in now)
    first = before[0] if name == now[0] or before[0] not in now else None
    return dict(zip(added, removed, strict=False)).get(name, first)


def same_places(count: int) -> list[Match]:
    return [(index, index) for index in range(count)]


def have_other_ids(a: str, b: str) -> bool:
    return not _may_be_one(_marks_of(a), _marks_of(b))


def _lasting_value(assertion: Assertion) -> object:
    return _FUNCTIONS_NUMBER.sub("", str(assertion.value)) if assertion.type == "python" else assertion.value


def _marks_of(fingerprint: str) -> dict[str, str]:
    return {mark[0]: mark for mark in fingerprint.split()}


def _may_be_one(a: dict[str, str], b: dict[str, str]) -> bool:
    """Two different ids say that these are two cases, whatever else they have in common."""
    return "i" not in a or "i" not in b or a["i"] == b["i"]


def _repeated(side: Sequence[dict[str, str]], letter: str) -> set[str | None]:
    return {mark for mark, count in Counter(marks.get(letter) for marks in side).items() if count > 1}
