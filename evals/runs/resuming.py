"""Finishing a run that has no score: a new run takes over its verdicts, and asks only for the rest."""

import json
from dataclasses import replace

from evals.content import Settings
from evals.models import Revision, Run
from evals.scoring import scorer
from evals.suites.quotes import Quote, as_sent
from receipts import chains
from sable.canonical import sha256_hex
from sable.errors import SableError

REFUSED = "cannot_resume"


def digests_of(asked: Revision, terms: Quote) -> dict[str, str]:
    """By the name that a refusal gives each. Token limits are left out, since resuming may raise one."""
    settings = replace(as_sent(asked.settings, terms.target), max_tokens=None)
    judge = terms.judge and [terms.judge.identity, as_sent(Settings(), terms.judge).parameters]
    parts = {"cases": asked.tasks_sha256, "settings": settings.document(), **terms.target.identity}
    parts |= {"judge": judge, "scorer": scorer.NAME, **terms.digests}
    return {name: sha256_hex(json.dumps(part, sort_keys=True))[:16] for name, part in parts.items()}


def check_resumable(earlier: Run, asked: Revision, terms: Quote) -> None:
    """The caller has locked the earlier run's suite."""
    if later := Run.objects.filter(resumes=earlier).first():
        raise _refusal(earlier, f"{later.id} has taken it over already")
    if not earlier.digests:
        raise _refusal(earlier, "an earlier release of Sable made it. Start a new run")
    changed = [
        name for name, digest in digests_of(asked, terms).items() if earlier.digests.get(name) != digest
    ]
    limit = as_sent(asked.settings, terms.target).max_tokens or 0
    if limit < earlier.max_tokens or (limit > earlier.max_tokens and earlier.revision.max_tokens):
        changed.append("max_tokens")
    if changed:
        raise _refusal(earlier, f"the {' and the '.join(changed)} changed. Undo that, or start a new run")
    if not earlier.ending:
        raise _refusal(earlier, "it is still open. Wait for it, or cancel it", "run_open")


def take_over(run: Run, earlier: Run) -> None:
    """A higher limit would not have cut the same answers, so those are asked again."""
    chains.take_over(run.chain, earlier.chain, keep_cut=run.max_tokens == earlier.max_tokens)


def _refusal(earlier: Run, cause: str, code: str = REFUSED) -> SableError:
    return SableError(code, f"{earlier.id} cannot be resumed: {cause}.", status=409, param="resume")
