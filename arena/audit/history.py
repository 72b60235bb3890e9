"""What the log says happened: its entries, replayed in order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from nacl.signing import VerifyKey

from arena.audit import contracts, formats, seals
from arena.audit.facts import Key, Policy, Reveal, Run, Suite
from arena.audit.formats.points import WHOLE_PPB
from arena.audit.report import Breach, Check, NewerFormat, Report
from arena.audit.shapes import Document
from arena.audit.unread import Unread
from sable.canonical import from_base64url, sha256_hex

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(slots=True)
class History:
    report: Report
    whole: bool  # False for an excerpt, in which a suite's earlier policies are left out
    keys: dict[str, Key] = field(default_factory=dict)
    suites: dict[str, Suite] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    latest: datetime = _EPOCH  # a bundle cannot claim to be older than this
    _chains: set[str] = field(default_factory=set)
    _open: dict[tuple[str, str, str], Run] = field(default_factory=dict)
    _contracts: dict[str, Document] = field(default_factory=dict)  # a daily run repeats its contract
    unread: Unread = field(default_factory=Unread)
    _last_revealed: Policy | None = None

    def add(self, index: int, leaf: str) -> None:
        with self.report.checking(Check.LOG):
            with self._noting_newer(index, leaf):
                entry = formats.read_entry(leaf, f"Log entry {index}")
            self.latest = max(self.latest, at := datetime.fromisoformat(entry["at"]))
            self._check_after_reveal(at)
            replay = {
                "key.added": self._add_key,
                "policy.published": self._publish,
                "run.opened": self._open_run,
                "run.closed": self._close_run,
                "tasks.revealed": self._reveal,
            }[entry["type"]]
            with self.report.checking(Check.LOG, entry.get("run_id")), self._noting_newer(index, leaf):
                replay(index, entry)

    def is_in_doubt(self, run_id: str) -> bool:
        """Whether a newer entry may have opened or closed the run. Nothing changes one that has closed."""
        run = self.runs.get(run_id)
        return not (run and run.closing) and run_id in self.unread.first_named_at

    @contextmanager
    def _noting_newer(self, index: int, leaf: str) -> Iterator[None]:
        try:
            yield
        except NewerFormat:
            self.unread.note(index, leaf, self.runs)
            raise

    def _check_after_reveal(self, at: datetime) -> None:
        if (policy := self._last_revealed) and policy.reveal:
            self._last_revealed = None  # so that a fault is found once
            with self.report.checking(Check.SUITES):
                seals.check_order(policy, policy.reveal.at, at)
                self._last_revealed = policy

    def _add_key(self, index: int, entry: Document) -> None:
        try:
            raw = from_base64url(entry["public_key"])
        except ValueError:
            raw = None
        if raw is None or sha256_hex(raw)[:16] != entry["key_id"] or entry["key_id"] in self.keys:
            raise Breach("bad_entry", f"Log entry {index} repeats a key, or gives it the wrong id.")
        self.keys[entry["key_id"]] = Key(index, entry["public_key"], VerifyKey(raw))

    def _publish(self, index: int, entry: Document) -> None:
        terms = formats.read_policy(entry["policy"], f"The policy in log entry {index}")
        policy, suite = Policy(index, sha256_hex(entry["policy"]), terms), self.suites.get(terms["suite"])
        due = suite.policies[-1].version + 1 if suite else 1
        may_skip = policy.version > due and self.unread.bears_on_suite(policy.slug)
        if policy.version != due and self.whole and not may_skip:
            raise Breach("bad_entry", f"Log entry {index} publishes {policy} where version {due} is due.")
        if (rules := terms["challenge"]) and not _is_coherent(rules):
            raise Breach("bad_entry", f"The models and the route of {policy} do not fit its mode.")
        self.suites.setdefault(policy.slug, Suite()).policies.append(policy)
        with self.report.checking(Check.SUITES):
            at = datetime.fromisoformat(entry["at"])
            seals.check_publishing(policy, self.suites[policy.slug], at, self.latest)

    def _reveal(self, index: int, entry: Document) -> None:
        suite = self.suites.get(entry["suite"], Suite())
        if not (sealed := [policy for policy in suite.policies if policy.is_sealed()]):
            if self.unread.bears_on_suite(entry["suite"]):
                raise NewerFormat(f"The seal of {entry['suite']} may be in an entry of a newer format.")
            raise Breach("bad_entry", f"Log entry {index} reveals a suite that is not sealed.")
        if entry["v"] != sealed[0].terms["v"]:
            raise Breach("bad_entry", f"Log entry {index} is in another version than the seal that it ends.")
        at = datetime.fromisoformat(entry["at"])
        for policy in sealed:  # every version of a suite is under the same seal
            policy.reveal = Reveal(index, at, entry["salt"], entry["tasks_sha256"])
        self._last_revealed = sealed[-1]
        with self.report.checking(Check.SUITES):
            seals.check_order(sealed[-1], self.latest, at)
        for run in suite.runs:
            if not (run.closing or self.is_in_doubt(run.id)):
                self.report.add(Check.CONTRACTS, "late_run", "The run was still open at the reveal.", run.id)

    def _open_run(self, index: int, entry: Document) -> None:
        run_id, chain_id, digest = entry["run_id"], entry["run_chain_id"], sha256_hex(entry["contract"])
        if digest not in self._contracts:
            self._contracts[digest] = formats.read_contract(entry["contract"], "The contract")
        contract = self._contracts[digest]
        if run_id in self.runs or chain_id in self._chains:
            raise Breach("bad_entry", f"Log entry {index} opens a run or a chain for the second time.")
        suite = self.suites.get(contract["suite"])
        policy = suite and suite.policy(contract["policy_version"])
        if not (suite and policy):
            if self.unread.bears_on_suite(contract["suite"]):
                raise NewerFormat("Its policy may be in an entry of a newer format.")
            raise Breach("bad_entry", f"Log entry {index} opens a run under a policy that was not published.")
        at, deadline = map(datetime.fromisoformat, (entry["at"], entry["deadline"]))
        run = Run(index, run_id, chain_id, at, deadline, contract, digest, policy)
        self.runs[run_id] = run
        self._chains.add(chain_id)
        suite.runs.append(run)
        with self.report.checking(Check.CONTRACTS, run_id):
            contracts.check_fit(contract, suite.policies[-1])
        with self.report.checking(Check.CONTRACTS, run_id):
            seals.check_opening(policy, at, self.latest)
        if not at < deadline <= at + policy.format.run_lifetime:
            message = "The deadline is not within 24 hours of the opening."
            self.report.add(Check.CONTRACTS, "bad_deadline", message, run_id)
        other = self._open.setdefault(key := (policy.slug, *run.subject), run)
        if other is not run and self.is_in_doubt(other.id):
            self._open[key] = run
        elif other is not run:
            message = f"The run was opened while {other.id}, of the same subject, was still open."
            self.report.add(Check.CONTRACTS, "overlapping_runs", message, run_id)

    def _close_run(self, index: int, entry: Document) -> None:
        run = self.runs.get(entry["run_id"])
        if run is None and self.is_in_doubt(entry["run_id"]):
            return
        if run is None or run.closing:
            raise Breach("bad_entry", f"Log entry {index} closes a run that is not open.")
        total, completed = run.policy.calls, entry["status"] == "completed"
        scored, faultless = entry["passed"] is not None, entry["error_class"] is None
        if entry["total"] != total or not completed == scored == faultless or (entry["passed"] or 0) > total:
            raise Breach(
                "bad_entry", f"The status, score and total of log entry {index} do not fit together."
            )
        left_out = tuple(name for name in ("cost_micro_usd", "receipt_count") if entry[name] is None)
        if entry["v"] != run.contract["v"] or left_out != run.policy.unlogged:
            message = f"Log entry {index} needs its contract's version, and its totals unless it is sealed."
            raise Breach("bad_entry", message)
        if "points_ppb" in entry and not _has_possible_points(entry, run.policy):
            raise Breach("bad_entry", f"The points of log entry {index} do not fit its status or its policy.")
        run.closing, run.closed_index = entry, index
        if self._open.get(key := (run.policy.slug, *run.subject)) is run:
            del self._open[key]


def _has_possible_points(closing: Document, policy: Policy) -> bool:
    within_bounds = min(closing["points_ppb"] or 0, policy.calls * WHOLE_PPB)
    due = None if closing["passed"] is None else policy.as_logged(within_bounds)
    return bool(closing["points_ppb"] == due)


def _is_coherent(rules: Document) -> bool:
    if rules["mode"] == "pinned":
        return len(rules["models"]) == 1 and rules["pinned_route"] is not None
    return rules["pinned_route"] is None
