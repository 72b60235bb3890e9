"""A test's weights and thresholds, as points that give promptfoo's verdict."""

import math
from typing import Any

from evals.suitefiles.promptfoo.checks import Check
from evals.suitefiles.tasks import REFUSED


def weighed(made: list[tuple[Check, list[Any]]], threshold: float | None) -> tuple[list[Any], list[Any]]:
    """Each check's documents with their weights, and the sets among them, as `Task.sets` has them.

    Where a score decides, the documents of one check share its weight, and earn it only together.
    """
    if threshold is None and not any(check.in_set for check, _ in made):
        return [_with_weight(each, check.weight) for check, own in made for each in own], []
    parts = [(check, each, check.share / len(own)) for check, own in made for each in own]
    # A third is no decimal, so all the weights are then multiplied until they are whole.
    is_decimal = all(10_000 % share.denominator == 0 for *_, share in parts)
    scale = 1 if is_decimal else math.lcm(*(share.denominator for *_, share in parts))
    documents, sets = [], dict[object, tuple[list[int], float | None]]()
    for index, (check, each, share) in enumerate(parts):
        documents.append(_with_weight(each, float(share * scale)))
        if share != check.share:
            sets.setdefault(id(check), ([], None))[0].append(index)
        if check.in_set:
            sets.setdefault(check.in_set, ([], check.in_set[1]))[0].append(index)
    return documents, sorted(sets.values(), key=lambda each: each[1] is not None)


def _with_weight(document: Any, weight: float) -> Any:
    return document if document is REFUSED or weight == 1 else document | {"weight": weight}
