"""Version 3, as docs/formats.md gives it: version 2 with the changes below. Receipts stay at version 1."""

from dataclasses import replace
from typing import Any

from arena.audit.formats import v1, v2
from arena.audit.shapes import ListOf, fits, one_of

REFERENCE_BYTES = 512
RULES = ("other_calls", "calls_as_text")


def _task(task: Any) -> bool:
    if type(task) is not dict:
        return False
    rules = [key for key in RULES if key in task]
    keys = list(task)
    first, last = keys[: len(keys) - len(rules)], keys[len(keys) - len(rules) :]
    are_stated = last == rules and all(task[key] is True for key in rules)
    return are_stated and fits({key: task[key] for key in first}, v2.TASKS.item)


_THIS = {"v": one_of(3)}

VERSION = replace(
    v2.VERSION,
    tasks=ListOf(_task, 1, v1.MAX_TASKS),
    policy=v2.POLICY | _THIS,
    contract=v2.CONTRACT | _THIS,
    entries={kind: shape | _THIS for kind, shape in v2.VERSION.entries.items()},
    judged_kinds={"rubric": 0, "reference": REFERENCE_BYTES},
    judge_sees_system=True,
    judges_empty=False,
)
