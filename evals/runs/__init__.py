"""The stored runs of an account's suites, and their monitors. Start with `lifecycle.py`."""
