"""Finds the errors in the processes' log that no restart of a server explains."""

import re
from collections import Counter
from datetime import UTC, datetime

# A process finds out that its connection is dead when it next uses it.
NOTICED_WITHIN_S = 10
_RECORD = re.compile(r"^(?=\[?\d{4}-\d\d-\d\d \d\d:|Traceback )", re.MULTILINE)
_TROUBLE = re.compile(r'\A.{0,45}\b(?:ERROR|CRITICAL)\b|^ +File ".+", line \d+', re.MULTILINE)
_FAILED_CHAT = "django.request: Bad Gateway: /v1/chat/completions"
_CAUSES = {
    "postgresql": re.compile(r"^django\.db\.utils\.(?:Operational|Interface)Error$", re.MULTILINE),
    "redis": re.compile(
        r"^redis\.exceptions\.ConnectionError$|Cannot connect to redis://|beat: Connection error"
        r"|Couldn't apply scheduled task [\w.]+: (?:Error \d+ |Error while reading|Connection closed)",
        re.MULTILINE,
    ),
}


def unexplained(log, outages, refused_chats=0):
    """`outages` are a server's name, and when it went down and came up. Like errors are given once.

    Each chat that the engine refused at every attempt explains one 502.
    """
    log = re.sub(f".*{_FAILED_CHAT}", "", log, count=refused_chats) if refused_chats else log
    records = [record.strip() for record in _RECORD.split(log) if _TROUBLE.search(record)]
    alike = {}
    counts = Counter()
    for record in records:
        if not any(_explains(record, *outage) for outage in outages):
            alike.setdefault(key := re.sub(r"\w*\d\w*", "", record), record)
            counts[key] += 1
    return [f"The log has this {count} time(s):\n{alike[key]}" for key, count in counts.items()]


def _explains(record, server, down_at, up_at):
    if not (_CAUSES[server].search(record) and record[0].isdigit()):
        return False
    logged_at = datetime.strptime(record[:23], "%Y-%m-%d %H:%M:%S,%f").replace(tzinfo=UTC).timestamp()
    return down_at <= logged_at <= up_at + NOTICED_WITHIN_S
