"""The one chat path and its records: holds, charges, signed receipts, their chains and the public log.

Start with `gateway/`, whose steps are admit, dispatch and settle. The money is in `ledger/`.
"""
