"""The 25 kinds of instruction in IFEval (Zhou et al., 2023), each with its strict verdict.

Scores should compare with published ones, so the checks keep the quirks of the authors' checker, and a
comment marks each place where they do not. Published scores rest on these verdicts: never change one.
Start with `instructions.py`, the table of kinds.
"""

from evals.scoring.ifeval.instructions import expectation, follows
from evals.scoring.ifeval.reading import read_instruction

__all__ = ["expectation", "follows", "read_instruction"]
