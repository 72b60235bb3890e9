"""Regular expressions from users. RE2 matches in linear time, so no result depends on the machine."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import re2

from sable.limits import KIB, MIB
from sable.reading.lookalikes import composed
from sable.reading.sized_cache import SizedCache
from sable.reading.tagged import ANY_START, rewritten, tagged, untagged

PLAIN_WEIGHT = 1000  # up to here, a pattern is checked in well under a millisecond

# The search for each match may read on to the end of the text, so many matches in a long one would be slow.
_MOST_BYTES_SEARCHED = 2 * 10**9

# RE2's `max_mem` decides which patterns are too large, and how many states it remembers while it searches.
_MAX_BYTES, _PLAIN_BYTES, _NO_ROOM_BYTES = 8 * MIB, 512 * KIB, 64
_TAGGED_BYTES = 2 * _MAX_BYTES
_CACHE_BYTES = 512 * MIB
# It keeps the parsed pattern too, and does not count that.
_PARSED_BYTES_PER_CHAR, _PARSED_BYTES_PER_UNICODE_CLASS = 100, 40 * KIB
_TOO_LARGE = "pattern too large"

_WIDE_WEIGHT, _UNICODE_CLASS_WEIGHT, _HEAVIEST = 8, 100, 10**9
_SPACE_TO_PYTHON_ALONE = re.compile("[\v\x1c-\x1f]")
_BETWEEN_SLASHES = re.compile(r"/(.+)/([dgimsuy]*)", re.DOTALL)
_LONGEST_SHOWN = 200
_COUNT = re.compile(r"\{([0-9]{1,9})(?:,([0-9]{0,9}))?\}")
_ENDS_IN_SMALL_CLASS = re.compile(r"(?:\.|\\[dswDSW]|\[[\w .,-]+\])\Z")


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


def _sized_program(
    pattern: str, captures: bool = False, max_bytes: int = _MAX_BYTES
) -> tuple["re2._Regexp", int]:
    classes = unicode_classes(pattern)
    parsed_bytes = _PARSED_BYTES_PER_CHAR * len(pattern) + _PARSED_BYTES_PER_UNICODE_CLASS * classes
    if not classes and weight(pattern) <= PLAIN_WEIGHT:
        with suppress(ValueError):  # only the full size may refuse a pattern
            return _program(pattern, _PLAIN_BYTES, captures=captures), _PLAIN_BYTES + parsed_bytes
    return _program(pattern, max_bytes, captures=captures), max_bytes + parsed_bytes


def _sized_for_tagged(for_tagged: str, captures: bool) -> tuple["re2._Regexp | None", int]:
    """None for a pattern so near RE2's limit that this form is past it. It is then matched as it is."""
    try:
        return _sized_program(f"{ANY_START}({for_tagged})", captures, _TAGGED_BYTES)
    except ValueError:
        return None, len(for_tagged)


_compiled = SizedCache(_sized_program, _CACHE_BYTES)
_compiled_for_tagged = SizedCache(_sized_for_tagged, _CACHE_BYTES)
_rewritten = SizedCache(lambda pattern: (rewritten(pattern), KIB + 40 * len(pattern)), 64 * MIB)


class Group(NamedTuple):
    before: str  # the part of its match that comes first
    text: str


def check_pattern(pattern: str) -> None:
    """Raises ValueError with RE2's reason."""
    _compiled(pattern)


def check_spelling(pattern: str) -> None:
    """Refuses the ways of writing a pattern that would quietly look for something else."""
    if "\b" in pattern:
        raise ValueError(r"holds a backspace, which is what \b means in double quotes; write \\b")
    if slashed := _BETWEEN_SLASHES.fullmatch(pattern):
        flags = "".join(flag for flag in "ims" if flag in slashed[2])
        meant = f"(?{flags}){slashed[1]}" if flags else slashed[1]
        shown = meant if len(meant) <= _LONGEST_SHOWN and meant.isprintable() else "it without them"
        raise ValueError(
            rf"would look for the slashes too; write {shown}, or start with \/ if they are meant"
        )


def check_quickly(pattern: str) -> None:
    """As `check_pattern`, but it may not leave the pattern compiled."""
    if not unicode_classes(pattern) or weight(pattern) > PLAIN_WEIGHT:
        return check_pattern(pattern)
    # Each such class takes a millisecond to compile. So few cannot be too large, so it is enough to parse.
    try:
        _program(pattern, _NO_ROOM_BYTES)
    except ValueError as error:
        if not str(error).startswith(_TOO_LARGE):
            raise


def found(pattern: str, text: str) -> bool:
    return any(_Search(pattern, each).is_found() for each in _endings(pattern, text))


def has_group(pattern: str) -> bool:
    return bool(_compiled(pattern, True).groups)


def last_group(pattern: str, text: str) -> Group | None:
    """Group 1 of the last match. None if nothing matches, or if that group has no part in the match."""
    return next(filter(None, (_Search(pattern, each).last_group() for each in _endings(pattern, text))), None)


def _endings(pattern: str, text: str) -> list[str]:
    return [text[:-1], text] if text.endswith("\n") and _rewritten(pattern).allows_last_newline else [text]


class _Search:
    """One pattern in one text. Searching bytes spares the binding its conversion of offsets."""

    def __init__(self, pattern: str, text: str) -> None:
        self._pattern, self._for_tagged = pattern, None
        if not (pattern.isascii() and text.isascii()) or _SPACE_TO_PYTHON_ALONE.search(text):
            terms = _rewritten(pattern)  # only here, since it costs more than most searches
            text = composed(text) if terms.takes_composed else text
            self._for_tagged = terms.pattern
        self._text = text

    def is_found(self) -> bool:
        if program := self._tagged_program(captures=False):
            return program.match(tagged(self._text).encode()) is not None
        return _compiled(self._pattern).search(self._text.encode()) is not None

    def last_group(self) -> Group | None:
        program = self._tagged_program(captures=True)
        raw, whole, last = (tagged(self._text) if program else self._text).encode(), int(bool(program)), None
        matches = _tagged_matches(program, raw) if program else _compiled(self._pattern, True).finditer(raw)
        for count, match in enumerate(matches):
            if count * len(raw) > _MOST_BYTES_SEARCHED:
                return None
            if last is None or match.end(whole) > match.start(whole):  # `(.*)` also matches the text's end
                last = match
        if last is None or last.group(whole + 1) is None:
            return None
        parts = raw[last.start(whole) : last.start(whole + 1)], last.group(whole + 1)
        return Group(*((untagged if program else str)(part.decode(errors="replace")) for part in parts))

    def _tagged_program(self, *, captures: bool) -> "re2._Regexp | None":
        return _compiled_for_tagged(self._for_tagged, captures) if self._for_tagged else None


def _tagged_matches(program: "re2._Regexp", raw: bytes) -> Iterator["re2._Match"]:
    """As `finditer`, which cannot be used because each search must begin at a character's first tag."""
    position = 0
    while position <= len(raw) and (match := program.match(raw, position)):
        yield match
        position = match.end()
        if match.start(1) == position:
            position += 2 + len(raw[position + 1 : position + 5].decode(errors="ignore")[:1].encode())
