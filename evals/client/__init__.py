"""The command's side of `sable eval` and `sable rerun`. `local/` runs them with no server."""
