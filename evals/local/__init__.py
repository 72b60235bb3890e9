"""`sable eval` with no server: the same runner, in this process, on a database of its own."""
