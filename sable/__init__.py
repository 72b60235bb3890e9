"""The project itself: settings, the command line, errors, money and accounts, which every app may import.

Start with `settings.py` and `errors.py`. `reading/` checks what people type or upload, and `api/` holds what
every /v1 route shares.
"""
