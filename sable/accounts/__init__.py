"""Accounts, their tokens, and signing in with a password or a wallet.

Start with `models.py`, then `tokens.py`. A wallet's sign-in goes through `wallets.py` to `siwe.py`.
"""
