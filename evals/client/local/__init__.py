"""`sable eval` and `sable rerun` with no server: the same runner, in process, on a database of its own."""
