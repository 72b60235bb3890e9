"""The links in a board's row and a run's document.

docs/formats.md fixes them and every released auditor compares them, so they do not follow the URL table.
"""


def run_url(run_id: str) -> str:
    return f"/v1/arena/runs/{run_id}"


def suite_url(slug: str) -> str:
    return f"/v1/arena/suites/{slug}"
