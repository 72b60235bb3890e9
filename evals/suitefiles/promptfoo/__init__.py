"""Reads a promptfoo config as a suite that sends the same messages and gives the same verdicts.

What cannot be honoured is refused by name. Start at `config.py`; `docs/promptfoo.md` says what carries over.
"""
