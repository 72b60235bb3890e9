"""What can be called and at what price: engines, models, guardrails and runners' own keys.

Start with `targets.py`, which turns rows into the values that a call uses. `upstream/` talks to engines.
"""
