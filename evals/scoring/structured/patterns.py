"""A schema's regular expressions: which are taken, and what each costs to compile and to match."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sable.limits import KIB, MIB

_MAX_CHARS = 1_000
_MAX_PATTERNS = 100
_MAX_TOTAL_CHARS = 10_000
_MAX_TOTAL_BYTES = 8 * MIB
_SIZES_BYTES = (16 * KIB, 128 * KIB, MIB, 4 * MIB)
_CASELESS_FACTOR = 20

_TOKEN = re.compile(
    r"""(?P<lookahead>\(\?[=!])
      | (?P<flags>\(\?[imsu-]+\))
      | (?P<open>\((?:\?P?<\w+>|\?[imsu-]*:|(?!\?)))
      | (?P<close>\))
      | (?P<count>\{[0-9]+(?:,[0-9]*)?\})
      | \[\^?+(?:[^\\\[\]]|\\.)++\] | \\[pPxuU]\{[\w=]+\} | \\[^1-9k] | [^\\\[({]
      | (?P<unknown>.)""",
    re.VERBOSE | re.DOTALL,
)
_CASELESS = re.compile(r"\(\?[msu]*i")
_SHORTHAND = re.compile(r"\\[cdswDSW]")
_ONE_CLASS_COUNTED = re.compile(r"\^(?:\.|\\[dswDSW]|\\p\{\w+\}|\[[^\]]+\])\{[0-9,]+\}\$")
_TOO_LARGE = "the schema's patterns are too large; use fewer or shorter ones"
_NOT_LINEAR = (
    "cannot be matched in linear time; backreferences and lookaround are not supported, "
    "except (?=…) and (?!…) straight after the ^ that begins a pattern"
)


@dataclass(frozen=True, slots=True)
class Pattern:
    text: str
    width: int  # its length with every {n} written out, which bounds the work for each character matched
    weighed_chars: int
    size_bytes: int


class Patterns:
    """Those of one schema, which share its limits."""

    def __init__(self) -> None:
        self._seen: set[Pattern] = set()

    def add(self, written: str) -> Pattern:
        if (pattern := _pattern(written)) not in self._seen:
            self._seen.add(pattern)
            if len(self._seen) > _MAX_PATTERNS:
                raise ValueError(f"the schema has more than {_MAX_PATTERNS} different patterns")
            if (
                sum(each.weighed_chars for each in self._seen) > _MAX_TOTAL_CHARS
                or sum(each.size_bytes for each in self._seen) > _MAX_TOTAL_BYTES
            ):
                raise ValueError(_TOO_LARGE)
        return pattern


def engine_options(size_bytes: int = _SIZES_BYTES[-1]) -> Any:
    from jsonschema_rs import RegexOptions

    return RegexOptions(size_limit=size_bytes, dfa_size_limit=64 * KIB)


def without_lookaheads(written: str) -> list[tuple[str, bool]]:
    """Patterns that together mean the same, each with whether it must match.

    The linear engine has no lookahead, but zod's emails and pydantic's decimals begin with some.
    """
    if not written.startswith(("^(?=", "^(?!")):
        return [(written, True)]
    parts, depth, rest = [], 0, 1
    for token in _TOKEN.finditer(written, 1):
        depth += (token.lastgroup in ("open", "lookahead")) - (token.lastgroup == "close")
        if depth == 0 and token[0] == "|":  # the lookaheads hold for the first alternative only
            raise ValueError(_NOT_LINEAR)
        if depth == 0 and written.startswith(("(?=", "(?!"), rest):
            parts.append((f"^(?:{written[rest + 3 : token.start()]})", written[rest + 2] == "="))
            rest = token.end()
    return [*parts, (f"^(?:{written[rest:]})", True)]


def _weighed_chars(text: str) -> int:
    """Follows the time to compile: folding case is slow, and each \\d has the pattern parsed again."""
    chars = len(text) * (_CASELESS_FACTOR if _CASELESS.search(text) else 1)
    return chars + len(_SHORTHAND.findall(text)) ** 2 // 2


@lru_cache(maxsize=1024)
def _pattern(written: str) -> Pattern:
    if len(written) > _MAX_CHARS:
        raise ValueError(f"has {len(written):,} characters; the limit for a pattern is {_MAX_CHARS:,}")
    if "\b" in written:
        raise ValueError(r"holds a backspace, which is what \b means in double quotes; write \\b")
    if (weighed_chars := _weighed_chars(written)) > _MAX_TOTAL_CHARS:
        raise ValueError(_TOO_LARGE)
    tokens = list(_TOKEN.finditer(written))
    width = _width(tokens)
    if _ONE_CLASS_COUNTED.fullmatch(written):  # ^.{1,500}$ is only ever at one place in its count
        width = len(tokens)
    # The engine sets memory aside for each capturing group in each state.
    text = "".join(
        "(?:" if token.lastgroup == "open" and token[0][-1] != ":" else token[0] for token in tokens
    )
    return Pattern(text, width, weighed_chars, _size_bytes(text))


def _width(tokens: list[re.Match[str]]) -> int:
    groups, last = [0], 0
    for token in tokens:
        if token.lastgroup in ("lookahead", "unknown"):
            raise ValueError(_why_unknown(token.string[token.start() :]))
        if token.lastgroup == "open":
            groups.append(0)
        elif token.lastgroup == "count":
            times = max(1, *map(int, re.findall("[0-9]+", token[0])))
            groups[-1] += last * (times - 1)
            last *= times
        elif token[0] in "*+?":  # a count may follow, and repeats what this applies to
            groups[-1] += 1
            last += 1
        else:
            last = 1 + (groups.pop() if token.lastgroup == "close" and len(groups) > 1 else 0)
            groups[-1] += last
    return sum(groups)


def _why_unknown(rest: str) -> str:
    if re.match(r"\(\?(?:<?[=!]|P=)|\\.", rest):
        return _NOT_LINEAR
    return r"not a valid pattern; to mean the character itself, write \(, \[ or \{, even between [ and ]"


def _size_bytes(text: str) -> int:
    """The library tells only whether a pattern compiles within a size, so this tries a few."""
    from jsonschema_rs import Draft202012Validator, ValidationError

    for size_bytes in _SIZES_BYTES:
        try:
            Draft202012Validator({"pattern": text}, pattern_options=engine_options(size_bytes))
        except ValidationError:
            continue
        return size_bytes
    raise ValueError("not a valid pattern, or one too large; for a length, use minLength and maxLength")
