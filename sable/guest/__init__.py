"""The side of the bridge that holds other people's functions. Sable's side is `evals/guest/`.

Start with `worker.py`. It runs in their interpreter, so this room needs only the standard library of Python
3.9, and its files import each other by relative names.
"""

FOR_PYTHON = "--for-python"  # in place of a command, it starts the process that serves `sable.evaluate`

# As the command found it, before Sable put its own settings and keys there. A guest gets this one.
callers_environment: dict[str, str] = {}
