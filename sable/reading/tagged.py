r"""Rewrites a pattern and a text so that RE2's \w, \d, \s and \b know every alphabet, as Python's do.

RE2 knows only ASCII there, and has no other \b. So each character of the text is put between two copies of
an ASCII tag for its class: "é!" becomes "wéw.!.". Each part of the pattern that takes one character then
takes three, and \w looks at the tag. RE2's own \b, ^ and $ see the tags, and so are right as they are.
"""

import re
from dataclasses import dataclass

from sable.reading.lookalikes import LOOKALIKES, PLAIN_FORMS, UNSEEN, composed

_TAGS = frozenset("w0 \n.")
_TAGS_OF = {"w": frozenset("w0"), "d": frozenset("0"), "s": frozenset(" \n")}
_TAGS_OF |= {letter.upper(): _TAGS - tags for letter, tags in _TAGS_OF.items()}
_ANY = "(?s:.)"
ANY_START = rf"(?:\C{_ANY}\C)*?"  # a match may begin only where a character's first tag is

_ESCAPE = r"\\(?:[pPx]\{[^}]*+\}|[pP].|x..|[0-7]{1,3}|.)"
_MEMBER = re.compile(
    rf"\[:\^?[a-z]++:\]|\\[wdsWDS]|(?P<first>{_ESCAPE}|.)(?:-(?:{_ESCAPE}|[^\]]))?", re.DOTALL
)
_TOKEN = re.compile(
    rf"""(?P<structure> \(\?P?<\w++> | \(\?[-imsU]*+[:)] | [()|*+?^$] | \{{\d++(?:,\d*+)?\}} | \\[AbBz] )
    | \\Q (?P<quoted>.*?) (?:\\E|\Z)
    | \[ (?P<negated>\^)?+ (?P<members> \]?+ (?: \[:\^?[a-z]++:\] | \\. | [^\]\\] )*+ ) \]
    | {_ESCAPE} | .""",
    re.VERBOSE | re.DOTALL,
)
_NAMES_A_MARK = re.compile(
    rf"[{UNSEEN}]|\\p\{{?[MC]|\\x\{{0*+(?:3[0-6].|ad|200b|2060|feff)\}}", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Rewritten:
    pattern: str | None  # for a tagged text; None if the pattern as it is gives the same results
    allows_last_newline: bool  # it has $, which in Python also matches before a newline that ends the text
    takes_composed: bool  # false if it looks for the very characters that `composed` takes out


def rewritten(pattern: str) -> Rewritten:
    """`pattern` is one that RE2 takes."""
    takes_composed = not _NAMES_A_MARK.search(pattern) and any(map(str.isalnum, pattern))
    tokens = list(_TOKEN.finditer(composed(pattern) if takes_composed else pattern))
    spelled = {token[0] for token in tokens}
    has_words = any(len(each) == 1 and each.isalnum() for each in spelled)
    parts = [_for_tagged(token, has_words=has_words) for token in tokens]
    is_needed = not pattern.isascii() or re.search(r"""\\[wdsbWDSB]|[-'" ]""", pattern)
    is_possible = r"\C" not in spelled
    return Rewritten(
        "".join(parts) if is_needed and is_possible else None,
        allows_last_newline="$" in spelled and r"\z" not in spelled,
        takes_composed=takes_composed,
    )


def tagged(text: str) -> str:
    return text.translate({ord(c): (tag := _tag(c)) + c + tag for c in set(text)})


def untagged(text: str) -> str:
    return text[1::3]


def _tag(character: str) -> str:
    if character.isspace():
        return "\n" if character == "\n" else " "
    return "0" if character.isdecimal() else "w" if character.isalnum() or character == "_" else "."


def _for_tagged(token: re.Match[str], *, has_words: bool) -> str:
    written = token[0]
    if token["structure"]:
        return written
    if token["quoted"] is not None:
        return "".join(_literal(character, has_words=has_words) for character in token["quoted"])
    if token["members"] is not None:
        return _class(token["members"], is_negated=bool(token["negated"]))
    if written == ".":
        return r"(?:\C.\C)"
    if written[0] == "\\" and written[1].isalnum():
        return _class(written, is_negated=False)
    return _literal(written[-1], has_words=has_words)


def _literal(character: str, *, has_words: bool) -> str:
    """In a pattern with no words, a curly quote is meant as itself."""
    plain = PLAIN_FORMS.get(character, character) if has_words else character
    return rf"(?:\C[{_spelled(plain + LOOKALIKES.get(plain, ''))}]\C)"


def _class(members: str, *, is_negated: bool) -> str:
    tags, listed = set[str](), ""
    for member in _MEMBER.finditer(members):
        written = member[0]
        if written[0] == "\\" and written[1:] in _TAGS_OF:
            tags |= _TAGS_OF[written[1]]
        elif len(alone := written.removeprefix("\\")) == 1 and not alone.isalnum():
            listed += _spelled(alone + LOOKALIKES.get(alone, ""))
        else:
            listed += "\\" * (written[0] in "^]-") + written
    if is_negated:
        rest = f"[^{listed}]" if listed else _ANY
        return rf"(?:[{_spelled(''.join(sorted(_TAGS - tags)) or '#')}]{rest}\C)"  # "#" is no tag
    by_tag = [rf"[{_spelled(''.join(sorted(tags)))}]{_ANY}\C"] if tags else []
    by_list = [rf"\C[{listed}]\C"] if listed else []
    return f"(?:{'|'.join(by_tag + by_list)})"


def _spelled(characters: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in characters)
