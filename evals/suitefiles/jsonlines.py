"""JSON Lines: one record to a line."""

import re
from collections.abc import Iterator

from evals.suitefiles.tasks import REFUSED
from sable.errors import InvalidInput
from sable.reading.documents import parse_json
from sable.reading.faults import Report
from sable.reading.fields import plain_line_ends
from sable.reading.places import Place, position_of

JSON_LINES_EXTENSIONS = (".jsonl", ".ndjson")

# Not str.splitlines, which also splits at U+2028 and other characters that JSON allows inside a string.
_RECORD = re.compile(r"[^ \t\n][^\n]*+")


def json_records(text: str, report: Report) -> Iterator[tuple[str, object]]:
    """Each record with its place. A line that does not parse is reported, and yields REFUSED."""
    text = plain_line_ends(text)
    number, position = 1, 0
    for match in _RECORD.finditer(text):
        number += text.count("\n", position, match.start())
        position = match.start()
        line = text[text.rfind("\n", 0, position) + 1 : match.end()]
        try:
            record = parse_json(line, line=number)
        except InvalidInput as error:
            record = REFUSED
            for fault in error.faults:
                report.add(Place(fault.place, (number, *position_of(fault.place))), fault.cause)
        yield Place(f"line {number}", (number,)), record
