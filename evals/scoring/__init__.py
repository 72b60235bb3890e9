"""Decides whether an answer passes, with no database, clock or network.

Start with `kinds.py`, the table of assertions, and `scorer.py`, which names the scorer.
"""
