"""The grid of the HTML report, as the JSON that static/js/report.js draws.

Every text is stored once, in `texts`, and named by its place there. So a system message or a list of tools
costs the same for 5,000 cells as for one, and a search reads it once. A key with nothing to say is left out.

    columns  [{title, model, variant, samples}]
    rows     [{id, prompt*, tags, asks, cells}], with a cell for each column, or null where it lacks the case
    ask      {turns: [{role, text*, calls}], settings: [[name, value*]], checks: [{text*, value*}], extract*}
    cell     {ask, verdict, change, samples}, where `ask` is a place in the row's `asks`
    sample   {number, verdict, text*, calls, failed*, reason*, ending, latency, cost}
    call     [name*, arguments*]

The starred values are places in `texts`.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from catalogue.upstream.messages import text_of
from evals.asking.requests import request_for
from evals.client.outcomes import ModelOutcome
from evals.content import Settings, Task
from evals.reports.grid import Row
from evals.reports.text import ENDINGS, cost_of, describe_assertion, duration_of
from evals.results.pairing import Change, indexes_of
from evals.scoring.assertions import Assertion
from evals.scoring.display import expectation
from evals.scoring.kinds import value_form

Document = dict[str, Any]

_VERDICTS = {True: "pass", False: "fail", None: "unchecked"}


class _Texts(dict[str, int]):
    """Gives each text its place, and a new text the next."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]

    def place(self, text: str | None) -> int | None:
        return None if text is None else self[text]


def cases_document(outcomes: Sequence[ModelOutcome], rows: Sequence[Row]) -> Document:
    texts, changes = _Texts(), list(map(_changes, outcomes))
    documents = [_row(row, outcomes, changes, texts) for row in rows]
    return {"columns": list(map(_column, outcomes)), "rows": documents, "texts": list(texts)}


def _column(outcome: ModelOutcome) -> Document:
    names = {"title": outcome.title, "model": outcome.model, "variant": outcome.variant}
    return names | {"samples": _samples_asked(outcome)}


def _samples_asked(outcome: ModelOutcome) -> int:
    return outcome.run.get("samples", 1) if outcome.run else 1


def _changes(outcome: ModelOutcome) -> dict[int, str]:
    """Against the baseline, or else the previous run."""
    if not outcome.run or outcome.problem:
        return {}
    if baseline := outcome.baseline:
        added = indexes_of(baseline.pairs, Change.ADDED)
        found = {"fixed": baseline.fixed, "broken": baseline.broken, "new": added}
    else:
        found = {change: outcome.run[change] or [] for change in ("fixed", "broken")}
    return {index: change for change, indexes in found.items() for index in indexes}


def _row(
    row: Row, outcomes: Sequence[ModelOutcome], changes: Sequence[Mapping[int, str]], texts: _Texts
) -> Document:
    asks: dict[tuple[Task, Settings], int] = {}
    cells: list[Document | None] = []
    for outcome, index, changed in zip(outcomes, row.indexes, changes, strict=True):
        if index is None or outcome.asked is None:
            cells.append(None)
            continue
        results = sorted(outcome.samples.get(index, ()), key=lambda result: result.get("sample", 0))
        cell = {
            "ask": asks.setdefault((outcome.tasks[index], outcome.asked.settings), len(asks)),
            "verdict": _verdict(results, _samples_asked(outcome)),
            "change": changed.get(index),
            "samples": [_sample(result, texts) for result in results],
        }
        cells.append(_given(cell))
    return {
        "id": row.task.id,
        "prompt": texts[row.task.prompt],
        "tags": list(dict.fromkeys(tag for task, _ in asks for tag in task.tags)),
        "asks": [_ask(task, settings, texts) for task, settings in asks],
        "cells": cells,
    }


def _verdict(results: Sequence[Document], samples: int) -> str:
    verdicts = {_VERDICTS[result["passed"]] for result in results}
    if len(verdicts) != 1:
        return "flaky" if verdicts else "unanswered"
    return "unfinished" if verdicts == {"pass"} and len(results) < samples else verdicts.pop()


def _sample(result: Document, texts: _Texts) -> Document:
    latency_ms, cost_micro_usd = result.get("latency_ms"), result.get("cost_micro_usd")
    return _given(
        {
            "number": result.get("sample", 0) + 1,
            "verdict": _VERDICTS[result["passed"]],
            "text": texts.place(result.get("output")),
            "calls": [_call(call, texts) for call in result.get("tool_calls") or ()] or None,
            "failed": [texts[describe_assertion(each)] for each in result["failed_assertions"]] or None,
            "reason": texts.place(result.get("judge_reason") or None),
            "ending": ENDINGS.get(result.get("finish_reason", "")),
            "latency": None if latency_ms is None else duration_of(latency_ms),
            "cost": cost_of(cost_micro_usd) if cost_micro_usd else None,  # the summary says free or unknown
        }
    )


def _ask(task: Task, settings: Settings, texts: _Texts) -> Document:
    chat = request_for(task, settings).chat()
    options = {"max_tokens": chat.max_tokens, **chat.options}
    return _given(
        {
            "turns": [_turn(turn, texts) for turn in chat.messages],
            "settings": [[name, texts[_as_text(value)]] for name, value in options.items()],
            "checks": [_check(assertion, texts) for assertion in task.assertions],
            "extract": texts.place(settings.extract),
        }
    )


def _turn(turn: Mapping[str, Any], texts: _Texts) -> Document:
    calls = [_call(call["function"], texts) for call in turn.get("tool_calls") or ()]
    return _given({"role": turn["role"], "text": texts[text_of(turn)], "calls": calls or None})


def _call(call: Mapping[str, Any], texts: _Texts) -> list[int]:
    return [texts[call["name"]], texts[_as_text(call["arguments"])]]


def _check(assertion: Assertion, texts: _Texts) -> Document:
    """Plain words only sum up a schema, so such a value comes with them."""
    kind, value = assertion.type, assertion.value
    words = describe_assertion({"type": kind, "value": value, "expected": expectation(kind, value)})
    whole = _as_text(value) if value_form(kind).is_json and value else None
    return _given({"text": texts[words], "value": texts.place(whole)})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _given(document: Document) -> Document:
    return {key: value for key, value in document.items() if value is not None}
