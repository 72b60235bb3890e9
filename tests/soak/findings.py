"""Everything that is looked at when a soak is over. Each method reads the deployment afresh."""

import json
from contextlib import suppress
from dataclasses import dataclass

from tests.deployment import eventually
from tests.soak import logs, summary
from tests.soak.blows import Striker
from tests.soak.checks import Evidence, faults_in
from tests.soak.clients import Diary
from tests.soak.engine import Engine
from tests.soak.records import Database
from tests.soak.site import PUBLIC_SUITES, Site

CHAT_ATTEMPTS = 4  # the gateway's MAX_ATTEMPTS, which cannot be imported without Django


@dataclass
class Findings:
    site: Site
    database: Database
    engine: Engine
    diary: Diary
    striker: Striker
    kills: int

    def evidence(self):
        records = self.database.records()  # first, so that no record is newer than the orders and calls
        orders, calls = dict(self.diary.orders), dict(self.engine.answered)
        return Evidence(records, orders, calls, self.engine.text_for(0), self.striker.interruptions)

    def faults(self):
        evidence = self.evidence()
        return [
            *faults_in(evidence),
            *summary.shortfalls(*self._counts(evidence), self.kills),
            *self.diary.surprises,
            *self.striker.surprises,
            *self._own_checks(evidence),
            *(f"A model's output is in {place}" for place in self._places_with(self.engine.marker)),
            *self._unexplained_errors(evidence),
            *(["PostgreSQL met a deadlock"] if "deadlock detected" in self._database_log() else []),
        ]

    def summary(self):
        evidence = self.evidence()
        outcomes, recoveries = self._counts(evidence)
        return [
            f"Blows: {summary.listed(self.striker.dealt)}",
            f"Calls in flight at them: {summary.listed(+self.striker.calls_in_flight)}",
            f"Recovery: {summary.listed(recoveries)}",
            *(f"  {kind}: {summary.listed(counts)}" for kind, counts in sorted(outcomes.items())),
            f"Clients met: {summary.listed(self.diary.setbacks)}",
            f"Charges checked: {len(evidence.records.charges)}",
        ]

    def _counts(self, evidence):
        return summary.outcomes_of(evidence), summary.recoveries_of(evidence, self.database.lapsed_holds)

    def _unexplained_errors(self, evidence):
        chats = [tag for tag, order in evidence.orders.items() if order.kind.endswith("chat")]
        refused = sum(self.engine.refusals[tag] >= CHAT_ATTEMPTS for tag in chats)
        log = self.site.deployment.log.read_text(errors="replace")
        return logs.unexplained(log, self.striker.outages, refused)

    def _own_checks(self, evidence):
        deployment = self.site.deployment
        eventually(lambda: deployment.get("/healthz").ok)
        books = deployment.sable("check_books", code=None)
        audit = deployment.sable("audit", deployment.url, "--json", code=None)
        for name, done in (("check_books", books), ("audit", audit)):
            if done.returncode:
                yield f"sable {name} ended with {done.returncode}: {done.stdout[:2000]}{done.stderr[-2000:]}"
        public = sum(run.suite in PUBLIC_SUITES for run in evidence.records.runs)
        if not audit.returncode and (audited := json.loads(audit.stdout)["counts"]["runs"]) != public:
            yield f"sable audit checked {audited} of {public} public runs"

    def _places_with(self, text):
        yield from (f"the table {name}" for name in self.database.tables_with(text))
        for path in self.site.deployment.folder.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file() and text.encode() in path.read_bytes():
                    yield f"the file {path.name}"
        if text in self._database_log():
            yield "PostgreSQL's log"

    def _database_log(self):
        return self.site.postgresql.log() if self.site.postgresql else ""
