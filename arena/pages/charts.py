"""Where each mark of the Arena's charts goes. The templates draw them as SVG, in the same units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Any

from arena.boards import Row
from arena.boards.scores import ranking_bps
from evals.results.statistics import WHOLE_BPS

HISTORY_SLOTS = 20

_LEFT, _RIGHT, _TOP = 44, 324, 12
_PLOT_BOTTOM, _HISTORY_BOTTOM = 212, 102
_LOG_SCALE_FROM = 30  # the dearest run over the cheapest that was not free
_FREE_SHARE = 0.2  # of the axis
_LABEL_CHARS, _CHAR_WIDTH, _LINE_HEIGHT, _DOT_ROOM = 22, 6.4, 12, 7
# The judge costs about the same for every model, and would hide how much dearer one is.
_answers_cost = itemgetter("answer_cost_micro_usd")


@dataclass(frozen=True, slots=True)
class Box:
    left: float
    right: float
    middle: float

    def touches(self, other: "Box") -> bool:
        beside = self.right <= other.left or other.right <= self.left
        return not beside and abs(self.middle - other.middle) < _LINE_HEIGHT


def cost_plot(rows: Sequence[Row]) -> dict[str, Any] | None:
    """Score against the answers' own cost. It takes two rows to make a comparison."""
    if len(rows) < 2 or rows[0]["cost_micro_usd"] is None:
        return None
    costs = list(map(_answers_cost, rows))
    paid = [cost for cost in costs if cost]
    logarithmic = bool(paid) and min(paid) * _LOG_SCALE_FROM <= max(paid)
    ticks, share = _log_scale(paid, has_free=0 in costs) if logarithmic else _linear_scale(max(costs))
    points = [
        row | _heights(row, _PLOT_BOTTOM) | {"x": _across(share(cost)), "cost_micro_usd": cost}
        for row, cost in zip(rows, costs, strict=True)
    ]
    frontier = best_value(points)
    for point in frontier:
        point["best"] = True
    _add_labels([*reversed(frontier), *(point for point in points if "best" not in point)])
    return {
        "points": points,
        "best_value": frontier,
        "frontier": f"M{_at(frontier[0])}" + "".join(f"H{step['x']}V{step['y']}" for step in frontier[1:]),
        "cost_ticks": [{"x": _across(share(cost)), "cost_micro_usd": cost} for cost in ticks],
        "score_ticks": _score_ticks(_PLOT_BOTTOM, step_bps=2500),
        "logarithmic": logarithmic,
    }


def best_value(rows: Sequence[Row]) -> list[Row]:
    """From the cheapest up, the rows that nothing as cheap outscores."""
    frontier: list[Row] = []
    for row in sorted(rows, key=lambda row: (_answers_cost(row), -ranking_bps(row))):
        if not frontier or ranking_bps(row) > ranking_bps(frontier[-1]):
            frontier.append(row)
    return frontier


def history_chart(runs: Sequence[Row]) -> dict[str, Any]:
    """Closed runs, oldest first. The line breaks at a failed run, and between policies."""
    marks = [_history_mark(run, (place + 0.5) / len(runs)) for place, run in enumerate(runs)]
    line, new_policies = "", []
    for before, after in pairwise(marks):
        if before["policy__version"] != after["policy__version"]:
            new_policies.append({"x": (before["x"] + after["x"]) // 2, "version": after["policy__version"]})
        elif "y" in before and "y" in after:
            line += f"M{_at(before)}L{_at(after)}"
    return {
        "marks": marks,
        "line": line,
        "new_policies": new_policies,
        "failed": sum("y" not in mark for mark in marks),
        "score_ticks": _score_ticks(_HISTORY_BOTTOM, step_bps=5000),
    }


def _history_mark(run: Row, share: float) -> Row:
    return run | {"x": _across(share)} | ({} if run["passed"] is None else _heights(run, _HISTORY_BOTTOM))


def _at(point: Row) -> str:
    return f"{point['x']} {point['y']}"


def _across(share: float) -> int:
    return round(_LEFT + share * (_RIGHT - _LEFT))


def _up(bps: int, bottom: int) -> int:
    return round(bottom - bps / WHOLE_BPS * (bottom - _TOP))


def _heights(row: Row, bottom: int) -> dict[str, int]:
    low, high = row["ci95_bps"]
    return {"y": _up(ranking_bps(row), bottom), "y_low": _up(low, bottom), "y_high": _up(high, bottom)}


def _score_ticks(bottom: int, *, step_bps: int) -> list[dict[str, int]]:
    return [{"y": _up(bps, bottom), "bps": bps} for bps in range(0, WHOLE_BPS + 1, step_bps)]


def _linear_scale(dearest: int) -> tuple[list[int], Callable[[int], float]]:
    """From zero, in at most three round steps."""
    power = 10 ** (len(str(dearest // 3)) - 1)
    step = next(power * digit for digit in (1, 2, 5, 10) if 3 * power * digit >= dearest)
    end = step * max(1, math.ceil(dearest / step))
    return list(range(0, end + 1, step)) if dearest else [0], lambda cost: cost / end


def _log_scale(paid: Sequence[int], *, has_free: bool) -> tuple[list[int], Callable[[int], float]]:
    """Such a scale has no zero, so free runs get a place of their own to its left."""
    low, high = math.floor(math.log10(min(paid))), math.ceil(math.log10(max(paid)))
    start, most_steps = (_FREE_SHARE, 3) if has_free else (0, 4)
    ticks = [10**power for power in range(low, high + 1, math.ceil((high - low) / most_steps))]
    return (
        [0] * has_free + ticks,
        lambda cost: cost and start + (1 - start) * (math.log10(cost) - low) / (high - low),
    )


def _add_labels(points: Sequence[Row]) -> None:
    """Names each point, in turn, where the name covers no other. The rest keep only their tooltip."""
    taken = [Box(point["x"] - 4, point["x"] + 4, point["y"]) for point in points]
    for point in points:
        is_crowded = any(_are_close(point, other) for other in points if other is not point)
        if is_crowded and "best" not in point:
            continue  # its name could be taken for its neighbour's
        name = point["model"]
        text = name if len(name) <= _LABEL_CHARS else f"…{name[1 - _LABEL_CHARS :]}"
        for anchor, x, box in _label_places(point, len(text) * _CHAR_WIDTH):
            if box.left >= _LEFT and box.right <= _RIGHT + 30 and not any(map(box.touches, taken)):
                point["label"] = {"text": text, "anchor": anchor, "x": x, "y": box.middle}
                taken.append(box)
                break


def _are_close(one: Row, other: Row) -> bool:
    """Dots in the very same place leave no doubt, since both names are right."""
    return 0 < math.dist((one["x"], one["y"]), (other["x"], other["y"])) < _LINE_HEIGHT


def _label_places(point: Row, width: float) -> list[tuple[str, int, Box]]:
    """Level with the dot if there is room, since that leaves the least doubt about whose name it is."""
    x, y = point["x"], point["y"]
    after, before = x + _DOT_ROOM, x - _DOT_ROOM
    places = [
        ("start", after, Box(after, after + width, y)),
        ("end", before, Box(before - width, before, y)),
        ("middle", x, Box(x - width / 2, x + width / 2, y - _LINE_HEIGHT)),
        ("start", after, Box(after, after + width, y + _LINE_HEIGHT)),
        ("end", before, Box(before - width, before, y - _LINE_HEIGHT)),
    ]
    return [place for place in places if 0 <= place[2].middle <= _PLOT_BOTTOM]
