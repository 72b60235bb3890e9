"""Accounts are administered from this app, because their pages need the ledger."""

from receipts.admin import accounts, records

__all__ = ["accounts", "records"]
