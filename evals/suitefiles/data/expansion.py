"""Turns data files and a template into a suite: compile, read the rows, fill in a case for each, validate."""

from typing import Any

from evals.content import SuiteDraft
from evals.suitefiles.data.confinement import begin_step, confined
from evals.suitefiles.data.files import DataFile
from evals.suitefiles.data.jinja import has_jinja
from evals.suitefiles.data.row_report import RowReport
from evals.suitefiles.data.sources import DataRow, read_rows
from evals.suitefiles.data.template import CaseTemplate, FilledCase
from evals.suitefiles.data.values import Budget
from evals.suitefiles.suite import Kind, check_suite
from sable.reading.faults import quoted

# Each step's time, and what a row adds to it. The built-in recipes need about a fifth of that.
_STEP_CPU_S = 3
_FILLING_CPU_S = 0.001
_CHECKING_CPU_S = 0.002
_TOO_MUCH = "takes too much time or memory"


def expand(
    template: dict[str, Any], options: dict[str, Any], files: list[DataFile], kind: Kind
) -> SuiteDraft:
    return confined(_expand, template, options, files, kind)


def _expand(source: dict[str, Any], options: dict[str, Any], files: list[DataFile], kind: Kind) -> SuiteDraft:
    report = RowReport()
    begin_step("template", f"{_TOO_MUCH} to read; shorten its longest expression", cpu_s=_STEP_CPU_S)
    template = CaseTemplate(source)
    rows = read_rows(files, template.used_fields, report)
    cpu_s = _STEP_CPU_S + _FILLING_CPU_S * len(rows)
    begin_step("template", f"{_TOO_MUCH} to fill in; look for a long loop or a value that grows", cpu_s=cpu_s)
    cases = _cases(template, rows, report)
    if isinstance(options.get("system"), str) and has_jinja(options["system"]):
        report.warn("system", "is sent as it is written; for one that varies, give the template messages")
    cpu_s = _STEP_CPU_S + _CHECKING_CPU_S * len(rows)
    begin_step("template", f"makes a suite that {_TOO_MUCH} to check", cpu_s=cpu_s)
    return check_suite({**options, "cases": cases}, kind, report)


def _cases(template: CaseTemplate, rows: list[DataRow], report: RowReport) -> list[dict[str, Any]]:
    budget = Budget("once expanded, the suite")
    documents = []
    for row in rows:
        case = template.fill(row)
        for trail, error in case.faults:
            report.add_in_row(row.place, trail, str(error))
        for trail, name in case.gaps:
            report.warn_in_row(
                row.place, trail, f"the field {quoted(name)} is empty, so it adds nothing here"
            )
        if case.is_exhausted:
            break
        budget.charge(row.place, case.document)
        _tidy_labels(case)
        report.add_row(row.place, case.origins)
        documents.append({key: value for key, value in case.document.items() if value is not None})
    report.raise_faults()
    return documents


def _tidy_labels(case: FilledCase) -> None:
    """As in a table, an empty id or tag is none, and a tag counts once."""
    document = case.document
    if isinstance(document.get("id"), str):
        document["id"] = document["id"].strip() or None
    tags = document.get("tags")
    if isinstance(tags, list) and all(isinstance(tag, str | None) for tag in tags):
        document["tags"] = list(dict.fromkeys(tag.strip() for tag in tags if tag and tag.strip())) or None
        case.origins.pop("tags", None)
