"""What an edit would do beyond what it seems to, in words to show before it is made."""

from collections.abc import Iterator

from arena.contracts import allows_model
from arena.models import Suite
from arena.policies import changed_terms, check_draft
from catalogue.models import Model
from evals.content import SuiteDraft
from evals.models import Suite as EvalSuite


def of_deleting(model: Model) -> Iterator[str]:
    for suite in Suite.objects.select_related("policy").prefetch_related("roster"):
        rules, judge = suite.current.terms["challenge"], suite.current.terms["judge"]["llm"]
        if model in suite.roster.all():
            yield f"{model} leaves the roster of “{suite}”, so no pass runs it again. Its scores stay."
        if rules and rules["models"] == [model.pk]:
            yield f"The challenge “{suite}” allows only {model}, so it cannot run until it has another."
        elif rules and rules["models"] and allows_model(suite.current, model.pk):
            yield f"Runners of the challenge “{suite}” can no longer choose {model}."
        if judge and judge["model"] == model.pk:
            yield f"“{suite}” is judged by {model}, and cannot run until it is saved with another judge."
    if model.is_judge:
        yield f"{model} is the judge. No rubric can be graded until another model is."
    names = [model.pk, *model.aliases.values_list("name", flat=True)]
    if count := EvalSuite.objects.filter(model__in=names, deleted=False).count():
        yield f"Private suites that name {model} ({count:,}) cannot run until they have another model."


def of_saving_the_same_rules(suite: Suite, draft: SuiteDraft) -> str | None:
    """A policy copies the judge and the pin from the catalogue, so even a new name can make a new version."""
    policy = suite.current
    if policy.sealed_until or not (keys := changed_terms(policy, draft, check_draft(draft), policy.tasks_id)):
        return None
    causes = {"judge": "the judge", "challenge": "the pinned model's route or settings"}
    changed = " and ".join(words for key, words in causes.items() if key in keys)
    return (
        f"Saving publishes policy version {policy.version + 1}, because {changed or 'the format'} changed in "
        f"the catalogue after version {policy.version}. Every row of the board then loses its rank until it "
        "is run again."
    )
