from hypothesis import given
from hypothesis import strategies as st

from arena.pages.charts import cost_plot, history_chart


def row(score_bps, cost):
    costs = {"cost_micro_usd": cost, "answer_cost_micro_usd": cost}
    return {"model": "m", "score_bps": score_bps, "ci95_bps": (score_bps, score_bps), **costs}


@given(st.lists(st.builds(row, st.integers(0, 10_000), st.integers(0, 10**12)), min_size=2, max_size=8))
def test_every_point_and_tick_is_inside_the_plot_with_dearer_to_the_right(rows):
    plot = cost_plot(rows)
    marks = sorted(plot["points"] + plot["cost_ticks"], key=lambda mark: mark["cost_micro_usd"])
    across = [44, *(mark["x"] for mark in marks), 324]
    assert across == sorted(across)
    assert all(12 <= point["y"] <= 212 for point in plot["points"])
    assert len(plot["cost_ticks"]) <= 5


def test_only_a_row_that_outscores_everything_cheaper_is_on_the_frontier():
    plot = cost_plot([row(9000, 300), row(5000, 200), row(6000, 100), row(9000, 400)])
    assert ["best" in point for point in plot["points"]] == [True, False, True, False]


def test_a_history_line_breaks_at_a_failed_run_and_at_a_new_policy():
    half, whole = (
        {"passed": passed, "score_bps": 5000 * passed, "ci95_bps": (0, 10_000)} for passed in (1, 2)
    )
    runs = [(half, 1), (whole, 1), ({"passed": None}, 1), (whole, 1), (whole, 2)]
    chart = history_chart([score | {"policy__version": v} for score, v in runs])
    assert chart["line"] == "M72 57L128 12"
    assert (chart["failed"], chart["new_policies"]) == (1, [{"x": 268, "version": 2}])


def test_a_free_model_does_not_squash_the_others_together():
    plot = cost_plot([row(1000, 0), row(2000, 10), row(3000, 100), row(4000, 10_000)])
    assert plot["logarithmic"]
    assert [point["x"] for point in plot["points"]] == [44, 100, 175, 324]
    assert [tick["cost_micro_usd"] for tick in cost_plot([row(1000, 0), row(2000, 0)])["cost_ticks"]] == [0]


def test_the_judges_cost_moves_no_point():
    rows = [row(5000, 900) | {"answer_cost_micro_usd": 10}, row(4000, 500) | {"answer_cost_micro_usd": 160}]
    assert [(point["cost_micro_usd"], "best" in point) for point in cost_plot(rows)["points"]] == [
        (10, True),
        (160, False),
    ]


def test_a_dot_among_others_is_named_only_if_it_is_the_best_value():
    plot = cost_plot([row(5000, 1000), row(4900, 1010), row(1000, 3000)])
    assert ["label" in point for point in plot["points"]] == [True, False, True]
