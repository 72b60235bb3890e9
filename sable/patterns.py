"""Regular expressions from users. RE2 matches in linear time, so no result depends on the machine."""

from functools import lru_cache

import re2

# The search for each match may read on to the end of the text, so many matches in a long one would be slow.
_MOST_BYTES_SEARCHED = 2 * 10**9


@lru_cache(maxsize=512)
def _compile(pattern: str, *, captures: bool = False) -> "re2._Regexp":
    options = re2.Options()
    options.log_errors, options.never_capture = False, not captures
    return re2.compile(pattern, options)


def check_pattern(pattern: str) -> None:
    """Raises ValueError with RE2's reason."""
    try:
        _compile(pattern)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None


def found(pattern: str, text: str) -> bool:
    # Searching bytes spares the binding its conversion of match offsets to code points.
    return _compile(pattern).search(text.encode()) is not None


def has_group(pattern: str) -> bool:
    return bool(_compile(pattern, captures=True).groups)


def last_group(pattern: str, text: str) -> str | None:
    """Group 1 of the last match. None if nothing matches, or if that group has no part in the match."""
    raw, last = text.encode(), None
    for count, match in enumerate(_compile(pattern, captures=True).finditer(raw)):
        if count * len(raw) > _MOST_BYTES_SEARCHED:
            return None
        if last is None or match.end() > match.start():  # `(.*)` also matches the nothing at the text's end
            last = match
    group: bytes | None = last.group(1) if last else None
    return None if group is None else group.decode(errors="replace")
