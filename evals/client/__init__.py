"""The parts of `sable eval` and `sable rerun` that need no database. `evals.local` runs with no server."""
