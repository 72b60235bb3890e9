"""An account's stored suites and skills. Start with `saving.py`; pages read through `indexes.py`."""
