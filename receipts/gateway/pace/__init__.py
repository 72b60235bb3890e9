"""An engine's rate limit belongs to its key, so all the calls that use one key keep one pace.

`rules.py` decides the pace from refusals, and `store.py` shares it with other processes. `gauge.py` finds
out from answers how many calls the engine keeps up with. `line.py` lines up a process's calls behind both,
and `ticket.py` takes one call through.
"""
