"""Everything public: suites under logged policies, the house's passes, challenges, boards and the auditor.

Start with `policies.py`, `contracts.py` and `runs.py`, which is the order of a run's life. `audit/` checks
the result from outside.
"""
