"""The geometry of a suite's history. Places are percentages, so it fills any width at one type size."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals.models import Run
from evals.pages.differences import contents_of

RUNS_CHARTED = 30
_MOST_LABELS = 8
_COLOURS = 6  # as in evals.css


@dataclass(frozen=True, slots=True)
class Point:
    run: Run
    bps: int | None
    x: str
    y: str  # this and its interval are at the floor for a run with no score
    low: str
    high: str
    labelled: bool
    colour: int  # of its variant


@dataclass(frozen=True, slots=True)
class Segment:
    start: Point
    end: Point
    edited: bool  # the cases or settings differ between its ends


@dataclass(frozen=True, slots=True)
class Chart:
    points: list[Point]
    segments: list[Segment]
    grid: list[tuple[int, str]]
    legend: dict[str, int]  # each variant's colour, if any run is of one
    is_by_mean: bool  # as its latest run is, since one axis has one measure

    @property
    def has_model_change(self) -> bool:
        return any(point.run.model_change for point in self.points)


def chart_of(runs: Sequence[Run]) -> Chart | None:
    """`runs` are closed, oldest first. A line joins each run to the one that it was compared with."""
    if not runs:
        return None
    label_every = -(-len(runs) // _MOST_LABELS)
    colours = {name: place % _COLOURS for place, name in enumerate(dict.fromkeys(r.variant for r in runs))}
    points, by_mean = [], runs[-1].is_by_mean
    for place, run in enumerate(runs):
        low, high = run.interval_bps(by_mean=by_mean) or (0, 0)
        bps = run.mean_points_bps if by_mean else run.score_bps
        x, labelled = f"{100 * (place + 0.5) / len(runs):.2f}%", (len(runs) - 1 - place) % label_every == 0
        points.append(Point(run, bps, x, _y(bps or 0), _y(low), _y(high), labelled, colours[run.variant]))
    grid = [(bps, _y(bps)) for bps in range(0, 10_001, 2500)]
    return Chart(points, _segments(points), grid, colours if any(colours) else {}, by_mean)


def _segments(points: Sequence[Point]) -> list[Segment]:
    contents = contents_of([point.run.revision_id for point in points if point.run.variant])
    by_id = {point.run.id: point for point in points}

    def asked(run: Run) -> object:
        return contents.get(run.revision_id, run.revision_id)

    return [
        Segment(a, b, asked(a.run) != asked(b.run))
        for b in points
        if (a := by_id.get(b.run.baseline_id or ""))
        and a.run.total
        and b.run.total
        and not b.run.model_change
    ]


def _y(bps: int) -> str:
    return f"{100 - bps / 100:.2f}%"
