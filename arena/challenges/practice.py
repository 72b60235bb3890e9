"""A challenge as a private eval, for practice that reaches no board."""

from arena import formats
from arena.contracts import under_a_pin
from arena.models import Policy, Suite
from arena.policies import tasks_of
from arena.seals import refuse_if_sealed
from catalogue.targets import all_targets, find_target
from evals.content import SuiteDraft, under_a_skill, with_parameters
from evals.suites import saving
from sable.accounts.models import Account
from sable.limits import MAX_NAME_CHARS

_SUFFIX = " (practice)"


def copy_to_evals(suite: Suite, runner: Account, model: str = "", skill: str = "") -> str:
    """Returns the eval's id."""
    policy = suite.current
    refuse_if_sealed(policy, "A copy")
    pin = (policy.terms["challenge"] or {}).get("pinned_route") or {}
    settings = formats.settings_from(policy.terms, skill or policy.system)
    draft = SuiteDraft(
        tasks=under_a_skill(tasks_of(policy), policy.system) if skill else tasks_of(policy),
        settings=with_parameters(under_a_pin(settings, pin), pin.get("parameters")),
        name=suite.name[: MAX_NAME_CHARS - len(_SUFFIX)] + _SUFFIX,
        model=find_target(model or _first_model(policy)).model,
    )
    return saving.same_or_new_suite(runner, draft).id


def _first_model(policy: Policy) -> str:
    rules = policy.terms["challenge"]
    models = (rules and rules["models"]) or [target.model for target in all_targets()]
    return str(models[0]) if models else ""
