"""Check 4: a suite's document holds the tasks and the system text that its policy names."""

from dataclasses import dataclass

from arena.audit import formats
from arena.audit.facts import Policy
from arena.audit.formats.v2 import carried
from arena.audit.formats.version import Version
from arena.audit.report import Breach, NewerFormat
from arena.audit.shapes import Document, OrNull, expect, read_exact, require, text
from arena.audit.sources import MAX_SUITE_DOCUMENT_BYTES, Source
from sable.canonical import compact_json, sha256_hex


@dataclass(frozen=True, slots=True)
class Task:
    """As much of a task as its receipts depend on."""

    prompt_sha256: str
    prompt_bytes: int
    rubric_bytes: int | None  # of all its rubrics, as a hold counts them
    assertion_count: int
    has_several_rubrics: bool = False
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Claim:
    """The policy that a document says it shows, to be looked up in the log."""

    path: str
    version: int
    policy_sha256: str

    def check(self, policy: Policy | None) -> None:
        if policy is None or policy.sha256 != self.policy_sha256:
            raise Breach("suite_mismatch", f"{self.path} shows a policy other than the one in the log.")


def read_suite(source: Source, path: str) -> tuple[Claim, list[Task]]:
    served = source.document(path, MAX_SUITE_DOCUMENT_BYTES)
    try:
        terms = formats.read_policy(served.get("policy"), f"The policy at {path}")
    except NewerFormat:
        return Claim(path, 0, ""), []  # a claim that fits no policy which this auditor has read in the log
    canonical, system = served.get("canonical_tasks", 0), served.get("system")
    require(canonical, text, f"{path}, canonical_tasks")
    require(system, OrNull(text), f"{path}, system")
    if sha256_hex(canonical) != terms["tasks_sha256"]:
        raise Breach("tasks_changed", f"The tasks at {path} do not hash to their policy's tasks_sha256.")
    version = formats.VERSIONS[terms["v"]]
    tasks = read_exact(canonical, version.tasks, f"{path}, canonical_tasks")
    claim = Claim(path, terms["policy_version"], sha256_hex(served["policy"]))
    expected = {
        "suite": terms["suite"],
        "policy_version": claim.version,
        "policy_sha256": claim.policy_sha256,
        "tasks_sha256": terms["tasks_sha256"],
        "tasks_sha256_recomputed": terms["tasks_sha256"],
        "tasks_sha256_matches": True,
        "system": system or None,
    }
    expect(served, expected, "suite_mismatch", path)
    if not _spells(served.get("tasks"), tasks):
        raise Breach("suite_mismatch", f"At {path}, tasks is not what canonical_tasks spells.")
    expect(terms["settings"], system_settings(system), "suite_mismatch", f"For the system text at {path}")
    digests = [_digest(task, version, path) for task in tasks]
    judged = any(task.rubric_bytes is not None for task in digests)
    if len(tasks) != terms["total"] or judged != (terms["judge"]["llm"] is not None):
        raise Breach(
            "suite_mismatch", f"The total or the judge of the policy at {path} does not fit its tasks."
        )
    if (
        any(task.has_several_rubrics for task in digests)
        and not terms["judge"]["llm"]["list_template_sha256"]
    ):
        raise Breach("suite_mismatch", f"The policy at {path} names no template for several rubrics.")
    return claim, digests


def system_settings(system: str | None) -> dict[str, str | int | None]:
    raw = (system or "").encode()
    return {"system_sha256": sha256_hex(raw) if raw else None, "system_bytes": len(raw)}


def _spells(served: object, tasks: list[Document]) -> bool:
    """`tasks` shows each request as JSON, where the canonical text carries it as a string."""
    spelled_out = [
        carried(task.get("request")) | {key: value for key, value in task.items() if key != "request"}
        for task in tasks
    ]
    try:
        return compact_json(served) == compact_json(spelled_out)
    except (ValueError, RecursionError):
        return False


def _digest(task: Document, version: Version, path: str) -> Task:
    sizes = [len(str(item["value"]).encode()) for item in task["assertions"] if item["type"] == "rubric"]
    if are_several := len(sizes) > 1:
        if version.listed_rubric_bytes is None:
            raise Breach("suite_mismatch", f"A task at {path} has more than one rubric.")
        sizes.append(len(sizes) * version.listed_rubric_bytes)
    raw = task["request" if "request" in task else "prompt"].encode()
    rubric_bytes, tags = sum(sizes) if sizes else None, tuple(task.get("tags", ()))
    return Task(sha256_hex(raw), len(raw), rubric_bytes, len(task["assertions"]), are_several, tags)
