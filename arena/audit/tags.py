"""Scores by tag, which are not in the log: what is served is noted, and recounted from the run's receipts."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from arena.audit.facts import Run
from arena.audit.formats.points import mean_bps
from arena.audit.report import Breach
from arena.audit.shapes import ListOf, OrNull, count, require, text
from sable.canonical import compact_json, sha256_hex

_SCORE = {
    "tag": text,
    "passed": count,
    "total": count,
    "score_bps": count,
    "ci95_bps": ListOf(count, 2, 2),
    "mean_points_bps": OrNull(count),  # only under `metric: mean`
}
_OBJECTS = ListOf(lambda item: type(item) is dict, most=1_000_000)


def note_claim(served: Any, run: Run, subject: str) -> None:
    require(served, _OBJECTS, subject)
    scores = [{key: score.get(key) for key in _SCORE} for score in served]  # a later release may add keys
    for score in scores:
        require(score, _SCORE, subject)
    run.tag_claims.add(_digest(score.values() for score in scores))


def check_claims(run: Run, passed: Counter[str], points_ppb: Counter[str], total: Counter[str]) -> None:
    def due(tag: str) -> tuple[Any, ...]:
        mean = mean_bps(points_ppb[tag], total[tag]) if run.policy.metric == "mean" else None
        return tag, passed[tag], total[tag], *run.policy.score(passed[tag], points_ppb[tag], total[tag]), mean

    if run.tag_claims - {_digest(map(due, sorted(total)))}:
        raise Breach("wrong_score", "The scores by tag that the server shows are not those of the receipts.")


def _digest(scores: Iterable[Iterable[Any]]) -> str:
    return sha256_hex(compact_json([list(score) for score in scores]))
