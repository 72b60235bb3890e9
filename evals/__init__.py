"""Tasks, and how they are asked and scored, for private evals and for the Arena alike.

Start with `content.py` for what a suite is, then `asking.py`, `scoring/` and `runner/`. An account's own
suites and runs are in `suites.py` and `runs.py`, and pages read them through `indexes.py`.
"""
