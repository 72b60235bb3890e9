"""Finds a check's value whose line breaks in YAML would change what it matches.

YAML joins lines with a space, or keeps their newlines. So `secret` above `|password` misses "secret".
"""

import re

_FEW_WORDS = 3  # lines this short are items, not a wrapped passage


def why_not_wrapped(kind: str, style: str, value: str, source: list[str]) -> str | None:
    """`kind` is an assertion's type, or `extract`. `source` are the file's lines that hold the value."""
    kind, is_block = kind.lower().replace("-", "_"), style in ("|", ">")
    lines = [line.strip() for line in source[is_block:] if line.strip()]
    if len(lines) < 2 or (is_block and value.strip() in lines):
        return None
    joint = "a newline" if style == "|" else "a space"
    if kind in ("regex", "not_regex", "extract"):
        # Other forms may be meant: programs wrap text at its spaces, and | can match a reply's lines.
        splits_alternatives = re.search(r"(?<!\\)\|\n|\n\|", "\n".join(lines))
        if style == ">" or (is_block and kind == "not_regex") or splits_alternatives:
            return f"YAML joins this pattern's lines with {joint}, which must match too; write it on one line"
    is_list = is_block and all(len(line.split()) <= _FEW_WORDS for line in lines)
    if is_list and kind in ("not_contains", "not_icontains"):
        return (
            f"YAML joins these lines with {joint}, so each alone would pass; "
            "give each its own assertion, or write the text in quotes"
        )
    return None
