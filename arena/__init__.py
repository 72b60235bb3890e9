"""Everything public: suites under logged policies, the house's passes, challenges, boards and the auditor.

Start with `policies.py`, `contracts.py` and `runs.py`, which is the order of a run's life. `audit/` checks
the result from outside.
"""

import sable  # noqa: F401  # so that this app's released import paths are forwarded
