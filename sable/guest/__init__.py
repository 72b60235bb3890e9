"""The side of the bridge that holds other people's functions. Sable's side is `evals/guest/`."""

FOR_PYTHON = "--for-python"  # in place of a command, it starts the process that serves `sable.evaluate`

# As the command found it, before Sable put its own settings and keys there. A guest gets this one.
callers_environment: dict[str, str] = {}
