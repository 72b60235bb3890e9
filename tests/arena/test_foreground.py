import pytest
from rich.progress import Progress

from arena import foreground, passes
from tests.factories import ModelFactory, publish_suite

pytestmark = pytest.mark.database


def test_a_long_pass_shows_bars_only_for_the_runs_under_way(engine, house, monkeypatch):
    publish_suite(roster=[ModelFactory().id for _ in range(3 * foreground.RUNS_AT_ONCE)])
    shown = []
    monkeypatch.setattr(Progress, "refresh", lambda progress: shown.append(len(progress.tasks)))
    runs = foreground.finish(passes.start()[1])
    assert [run.passed for run in runs] == [3] * 3 * foreground.RUNS_AT_ONCE
    assert 1 < max(shown) <= 1 + foreground.RUNS_AT_ONCE
