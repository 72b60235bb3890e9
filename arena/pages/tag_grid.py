"""A board's rows compared tag by tag."""

from collections.abc import Sequence
from typing import Any

from arena.boards import Row
from arena.boards.scores import ranking_bps
from evals.results.statistics import WHOLE_BPS
from evals.results.tallies import TagScore

MAX_COLUMNS, MAX_TAGS = 20, 60
_SHADES = 10
_MOST_LEVEL_NAMES = 6  # above this many columns, their names stand on end


def tag_grid(rows: Sequence[Row], chosen_tag: str = "", *, comparable: bool = True) -> dict[str, Any] | None:
    """`rows` share a policy, and so their tags. Only `comparable` rows have a best score marked."""
    tagged = [row for row in rows if row["tags"]]
    if not tagged:
        return None
    columns = [
        {"name": _name(row), "row": row, "scores": {score["tag"]: score for score in row["tags"]}}
        for row in _highest(tagged)
    ]
    tags = tagged[0]["tags"]
    largest = sorted(tags, key=lambda score: -score["total"])[:MAX_TAGS]
    return {
        "columns": columns,
        "columns_left_out": len(tagged) - len(columns),
        "is_dense": len(columns) > _MOST_LEVEL_NAMES,
        "lines": [_line(tag, columns, comparable) for tag in sorted(score["tag"] for score in largest)],
        "tags_left_out": len(tags) - len(largest),
        "comparable": comparable,
        "chosen_tag": chosen_tag,
        "chosen_scores": _chart_of(chosen_tag, columns, comparable),
    }


def _highest(rows: Sequence[Row]) -> list[Row]:
    """In the board's order. A board with several rankings keeps the top of each."""
    by_rank = sorted(rows, key=lambda row: (row.get("rank") or 0, -ranking_bps(row)))
    kept = {row["run_id"] for row in by_rank[:MAX_COLUMNS]}
    return [row for row in rows if row["run_id"] in kept]


def _name(row: Row) -> str:
    return str((row.get("runner_name") or "Name withdrawn") if row.get("runner") else row["model"])


def _line(tag: str, columns: Sequence[dict[str, Any]], comparable: bool) -> dict[str, Any]:
    scores = [column["scores"].get(tag) for column in columns]
    reached = {ranking_bps(score) for score in scores if score}
    best_bps = max(reached) if comparable and len(reached) > 1 else None
    return {
        "tag": tag,
        "tasks": scores[0] and scores[0]["total"] // columns[0]["row"]["samples"],
        "cells": [score and _cell(score, best_bps) for score in scores],
    }


def _cell(score: TagScore, best_bps: int | None) -> dict[str, Any]:
    bps = ranking_bps(score)
    shade = min(bps * _SHADES // WHOLE_BPS, _SHADES - 1)
    return {**score, "percent": bps * 100 // WHOLE_BPS, "shade": shade, "is_best": bps == best_bps}


def _chart_of(tag: str, columns: Sequence[dict[str, Any]], comparable: bool) -> list[TagScore]:
    """For the chart of scores by tag, with each column's name in the tag's place."""
    scores = [
        column["scores"][tag]
        | {"tag": column["name"] + ("" if comparable else f", {column['row']['model']}")}
        for column in columns
        if tag in column["scores"]
    ]
    return sorted(scores, key=lambda score: -ranking_bps(score)) if comparable else scores
