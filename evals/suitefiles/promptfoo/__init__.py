"""Reads a promptfoo config as a suite that sends the same messages and gives the same verdicts.

What cannot be honoured is refused by name. Start at `config.py`; `docs/promptfoo.md` says what carries over.
"""

from pathlib import Path
from typing import Any

from evals.content import SuiteDraft
from evals.suitefiles.promptfoo.keys import OWN_KEYS
from evals.suitefiles.suite import Kind


def is_promptfoo(document: object) -> bool:
    if not isinstance(document, dict) or "cases" in document or "tasks" in document:
        return False
    return any(key in document for key in OWN_KEYS)


def read_promptfoo(
    document: dict[str, Any], kind: Kind, folder: Path | None, *, own_providers: bool = False
) -> SuiteDraft:
    """With `own_providers` the config's providers are to run; without, the model is chosen elsewhere."""
    from evals.suitefiles.promptfoo.config import (
        read_config,  # slow to import, and other suites need none of it
    )

    return read_config(document, kind, folder, own_providers)
