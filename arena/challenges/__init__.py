"""Suites that anyone with an account may run, within the rules that an author set.

Start with `entries.py`, which quotes and starts a runner's run.
"""
