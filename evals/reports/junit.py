"""JUnit XML: a test suite for each run and a test for each case. It is a file, so it holds no output."""

import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from evals.client.outcomes import ModelOutcome
from evals.content import Task
from evals.reports.text import brief_assertion, case_title, describe_assertion, ending_of, share_of
from sable.errors import InvalidInput
from sable.management.terminal import printable

_PROPERTIES = (
    "run_id",
    "status",
    "pass_rate",
    "regression",
    "cost_micro_usd",
    "scorer",
    "truncated",
    "filtered",
)


def prepare(path: Path, flag: str = "--junit") -> None:
    """Called before any spending, so that a run is not paid for and then lost."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        writable = not path.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)
    except OSError:
        writable = False
    if not writable:
        raise InvalidInput.at(flag, f"cannot write the file {path}")


def document(name: str, tasks: Sequence[Task], outcomes: Sequence[ModelOutcome]) -> bytes:
    root = Element("testsuites", name=_text(name))
    root.extend(
        [_suite(f"{name} ({outcome.title})", outcome.tasks or tasks, outcome) for outcome in outcomes]
    )
    _count(root)
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _suite(name: str, tasks: Sequence[Task], outcome: ModelOutcome) -> Element:
    suite = Element("testsuite", name=_text(name))
    if outcome.run:
        properties = SubElement(suite, "properties")
        for key in _PROPERTIES:
            if (value := outcome.run.get(key)) is not None:
                SubElement(properties, "property", name=key, value=str(value).lower())
    for index, task in enumerate(tasks):
        case = SubElement(suite, "testcase", name=_text(case_title(index, task)), classname=_text(name))
        result = outcome.results.get(index)
        if result is None:
            SubElement(case, "error", message=_text(outcome.problem or ""))
        elif result["passed"] is None:
            SubElement(case, "skipped", message="The case has no assertions.")
        elif not result["passed"]:
            failed = [describe_assertion(item) for item in result["failed_assertions"]]
            message = "; ".join(map(brief_assertion, result["failed_assertions"])) + ending_of(result)
            message += share_of(outcome.samples[index])
            failure = SubElement(case, "failure", message=_text(message))
            failure.text = _text("\n".join(failed))
    _count(suite)
    return suite


def _count(element: Element) -> None:
    for attribute, tag in (
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))


def _text(text: str) -> str:
    """XML 1.0 cannot hold most control characters, nor these two, even as references."""
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
