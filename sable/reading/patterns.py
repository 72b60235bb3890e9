"""Regular expressions from users. RE2 matches in linear time, so no result depends on the machine."""

import re
from contextlib import suppress

import re2

from sable.limits import KIB, MIB
from sable.reading.sized_cache import SizedCache

PLAIN_WEIGHT = 1000  # up to here, a pattern is checked in well under a millisecond

# The search for each match may read on to the end of the text, so many matches in a long one would be slow.
_MOST_BYTES_SEARCHED = 2 * 10**9

# RE2's `max_mem` decides which patterns are too large, and how many states it remembers while it searches.
_MAX_BYTES, _PLAIN_BYTES, _NO_ROOM_BYTES = 8 * MIB, 512 * KIB, 64
_CACHE_BYTES = 512 * MIB
# It keeps the parsed pattern too, and does not count that.
_PARSED_BYTES_PER_CHAR, _PARSED_BYTES_PER_UNICODE_CLASS = 100, 40 * KIB
_TOO_LARGE = "pattern too large"

_WIDE_WEIGHT, _UNICODE_CLASS_WEIGHT, _HEAVIEST = 8, 100, 10**9
_COUNT = re.compile(r"\{([0-9]{1,9})(?:,([0-9]{0,9}))?\}")
_ENDS_IN_SMALL_CLASS = re.compile(r"(?:\.|\\[dswDSW]|\[[\w .,-]+\])\Z")
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|(?P<unicode_class>\\[pP](?:\{[^}]*\}|.))|\\.", re.DOTALL)


def weight(pattern: str) -> int:
    """The work to check a pattern, roughly, from its text alone. It errs on the heavy side.

    It does not parse, so that no odd spelling can mislead it: a count is taken to repeat the whole pattern,
    unless it plainly follows one small class.
    """
    classes = unicode_classes(pattern)
    wide = pattern.count(".") + pattern.count("[") + pattern.count("\\")
    total = len(pattern.encode()) + _WIDE_WEIGHT * wide + _UNICODE_CLASS_WEIGHT * classes
    has_only_small_classes = not classes and pattern.isascii() and r"\x" not in pattern
    copies = 1
    for count in _COUNT.finditer(pattern):
        times, end = max(1, int(count[1]), int(count[2] or 0)), count.start()
        if has_only_small_classes and _ENDS_IN_SMALL_CLASS.search(pattern, max(end - 20, 0), end):
            total += _WIDE_WEIGHT * times
        else:
            copies = min(copies * times, _HEAVIEST)
    return total * copies


def unicode_classes(pattern: str) -> int:
    """An upper bound on the number of Unicode classes in the pattern."""
    return pattern.count(r"\p") + pattern.count(r"\P")


def _program(pattern: str, max_bytes: int, *, captures: bool = False) -> "re2._Regexp":
    """Raises ValueError with RE2's reason."""
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, not captures, max_bytes
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
    finally:
        re2.purge()  # the binding's own cache would keep 128 more, whatever their size


def _sized_program(pattern: str, captures: bool = False) -> tuple["re2._Regexp", int]:
    classes = unicode_classes(pattern)
    parsed_bytes = _PARSED_BYTES_PER_CHAR * len(pattern) + _PARSED_BYTES_PER_UNICODE_CLASS * classes
    if not classes and weight(pattern) <= PLAIN_WEIGHT:
        with suppress(ValueError):  # only the full size may refuse a pattern
            return _program(pattern, _PLAIN_BYTES, captures=captures), _PLAIN_BYTES + parsed_bytes
    return _program(pattern, _MAX_BYTES, captures=captures), _MAX_BYTES + parsed_bytes


_compiled = SizedCache(_sized_program, _CACHE_BYTES)


def check_pattern(pattern: str) -> None:
    """Raises ValueError with RE2's reason."""
    _compiled(pattern)


def found_in_nothing(pattern: str) -> bool:
    """Whether it matches an empty text. Raises ValueError as `check_pattern` does, and is quicker."""
    if unicode_classes(pattern) and weight(pattern) <= PLAIN_WEIGHT:
        # Each such class takes a millisecond to compile. So few cannot be too large, so it is enough to parse
        # them; and no class matches an empty text, so there a small one can stand in.
        try:
            _program(pattern, _NO_ROOM_BYTES)
        except ValueError as error:
            if not str(error).startswith(_TOO_LARGE):
                raise
        pattern = _ESCAPE.sub(lambda escape: r"\d" if escape["unicode_class"] else escape[0], pattern)
    return found(pattern, "")


def found(pattern: str, text: str) -> bool:
    # Searching bytes spares the binding its conversion of match offsets to code points.
    return _compiled(pattern).search(text.encode()) is not None


def has_group(pattern: str) -> bool:
    return bool(_compiled(pattern, True).groups)


def last_group(pattern: str, text: str) -> str | None:
    """Group 1 of the last match. None if nothing matches, or if that group has no part in the match."""
    raw, last = text.encode(), None
    for count, match in enumerate(_compiled(pattern, True).finditer(raw)):
        if count * len(raw) > _MOST_BYTES_SEARCHED:
            return None
        if last is None or match.end() > match.start():  # `(.*)` also matches the nothing at the text's end
            last = match
    group: bytes | None = last.group(1) if last else None
    return None if group is None else group.decode(errors="replace")
