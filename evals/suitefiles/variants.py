"""Checks an eval's variants: other ways to ask its cases."""

from typing import Any

from catalogue.values import check_model_id
from evals.content import SETTING_KEYS, SuiteDraft, Variant, json_object, json_text
from evals.suitefiles.clashes import check_together
from evals.suitefiles.compiling import Compiler
from evals.suitefiles.settings import check_settings, stated_settings
from evals.suitefiles.tasks import case_documents, check_tasks, task_bytes
from sable.errors import Fault, InvalidInput
from sable.limits import MAX_SUITE_BYTES, MAX_VARIANTS
from sable.reading.bounds import TOO_LARGE
from sable.reading.faults import Report, quoted
from sable.reading.fields import Fields, display_name

PROMPT_KEYS = ("input", "prompt", "messages")
_KEYS = ("name", "model", *SETTING_KEYS, "scorer", *PROMPT_KEYS, "cases")


def check_variants(
    suite: Fields,
    draft: SuiteDraft,
    allow_unchecked: bool,
    compiler: Compiler,
    rules: dict[str, Any],
) -> tuple[Variant, ...]:
    """`draft` has the suite's own cases and settings."""
    if (count := len(suite.items("variants"))) > MAX_VARIANTS:
        suite.refuse("variants", f"has {count:,} variants; the limit is {MAX_VARIANTS}")
    if not 0 < count <= MAX_VARIANTS:
        return ()
    variants: list[Variant] = []
    total_bytes = sum(map(task_bytes, draft.tasks))
    for fields in suite.children("variants", _KEYS):
        variant = _variant(fields, draft, allow_unchecked, compiler, rules)
        # Each model has a suite of its own, in which the name tells the variants apart.
        if variant.name and any((variant.name, variant.model) == (v.name, v.model) for v in variants):
            fields.refuse("name", f"{quoted(variant.name)} is the name of an earlier variant")
        variants.append(variant)
        total_bytes += sum(map(task_bytes, variant.tasks or ()))
        if total_bytes > MAX_SUITE_BYTES:
            place = suite.report.locate(fields.trail)
            raise InvalidInput.at(place, f"with its variants' own cases, the suite is {TOO_LARGE}")
        if not suite.report.count:
            for fault in clashes_in(draft.as_variant(variant)):
                suite.report.add(fields.trail, str(fault))
    return tuple(variants)


def clashes_in(draft: SuiteDraft) -> tuple[Fault, ...]:
    """Between the settings and the cases, with cases numbered as people read them."""
    report = Report(lambda trail: f"case {trail[-1] + 1}" if isinstance(trail[-1], int) else str(trail[-1]))
    check_together(draft.settings, draft.tasks, report, "cases", with_doubts=False)
    return report.faults


def variant_document(variant: Variant, with_origins: bool) -> dict[str, Any]:
    model = {"model": variant.model} if variant.model else {}
    cases = {"cases": case_documents(variant.tasks, with_origins)} if variant.tasks else {}
    return {"name": variant.name, **model, **json_object(variant.changes), **cases}


def _variant(
    fields: Fields,
    draft: SuiteDraft,
    allow_unchecked: bool,
    compiler: Compiler,
    rules: dict[str, Any],
) -> Variant:
    name = fields.required("name", display_name, "")
    model = fields.optional("model", check_model_id, None)
    for key in filter(fields.has, PROMPT_KEYS):
        fields.refuse(key, "replaces that of a template, and this suite has none; use data with a template")
    if fields.has("metric"):
        fields.refuse("metric", "belongs at the top, since variants are compared by one measure")
    stated = stated_settings(fields) - {"metric"}
    settings = check_settings(fields, compiler)
    changes = {key: value for key, value in settings.document().items() if key in stated}
    tasks = (
        check_tasks(fields, "cases", "input", allow_unchecked=allow_unchecked, compiler=compiler, rules=rules)
        if "cases" in fields.values
        else None
    )
    is_same = tasks == draft.tasks and [task.vars for task in tasks] == [task.vars for task in draft.tasks]
    return Variant(name, json_text(changes), None if is_same else tasks, model)
