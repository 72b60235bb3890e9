"""Decides whether an answer passes, with no database, clock or network.

Start with `kinds.py`, the table of assertions, and `scorers.py`, the table of scorers.
"""
