"""Tasks, and how they are asked and scored, for private evals and for the Arena alike.

Start with `content.py` for what a suite is, then `asking/`, `scoring/`, `runner/` and `results/`. An
account's own suites and runs are in `suites/` and `runs/`.
"""
