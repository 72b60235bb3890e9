"""An engine's rate limit belongs to its key, so all the calls that use one key keep one pace.

`rules.py` decides the pace, `line.py` lines up a process's calls behind it, `store.py` shares it with the
other processes, and `ticket.py` takes one call through.
"""
