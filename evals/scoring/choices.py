"""The option that a reply finally gives, as a capital letter. Where that is not plain, there is none."""

import heapq
import re
from collections.abc import Iterator

from evals.scoring.marks import REACH, Form, Mark, marks_in, sentence_at

_DRESS = r"""(?:[\s*_`"'$:({\[]|\\(?:text[a-z]*+|math[a-z]++|boxed|[(\[]))"""
_UNDRESS = r"""(?:[*_`"'$)}\]]|\\[)\]])"""
_LETTER = r"(?P<letter>[A-Za-z])(?![^\W_]|[+#]|['’.-]\w|_[^\W_])"
_LEAD_IN = r"(?i:option|choice|letter|therefore|thus|clearly|indeed|still|actually|probably|(?:most )?likely)"
_OPENING = re.compile(rf"(?:{_DRESS}|{_LEAD_IN},? )*+{_LETTER}(?P<closed>{_UNDRESS}*+)")
_ONLY_A_LETTER = re.compile(rf"{_OPENING.pattern}[.:]?{_UNDRESS}*+\s*+")
# After these, "A" or "I" is an option and not a word.
_NOT_A_WORD = re.compile(
    r"\s*+(?:$|[^\w\s]|(?:because|since|as|and|or|which|given|is|based|due|with|for|but)\b)"
)
_SECOND_OPTION = re.compile(
    rf"""\s*+ (?: ,?\ ?(?:or|/)\ ?(?:maybe\ |possibly\ |perhaps\ |option\ )?{_DRESS}*+ [A-Z]\b
        | (?:,\ ?|,?\ ?(?:and|&)\ ) {_DRESS}*+ [A-Z] {_UNDRESS}*+ (?:$|[,.]|\ and\ |\ or\ |\ both\ ) )
    | .*?\ or\ [*]*+\(?[A-Z]\)""",
    re.VERBOSE,
)
_LABEL = re.compile(r"(?<![\w)])\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b")
_LISTED = re.compile(r"^[-* ]*+\(?([A-Z])(?:[.):]\**+ |$)", re.MULTILINE)
_NONE_OF_THEM = re.compile(rf"{_DRESS}*+(?:none|neither|either|both)\b", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(?:not|no|neither|nor|either|if|wrong|incorrect|false|\w+n['’]t|cannot|might|could|may)\b",
    re.IGNORECASE,
)
_DECISION = re.compile(
    r"""\b(?: I(?:['’]ll|\ will|\ would|['’]d)?\ (?:choose|pick|select|go\ with)
        | (?:correct|right|best|final|closest|my)\ (?:option|choice)(?:\ is:?|:)
        | (?:actually|wait|no|sorry|correction)\W{1,3}it(?:['’]s|\ is|\ should\ be) )""",
    re.VERBOSE | re.IGNORECASE,
)
_CALLED_CORRECT = re.compile(
    r"(?<![\w'’])([A-Z])[)*]*+ is (?:the )?(?:correct|right|best|answer)(?: (?:answer|option|choice|one))?"
    r"\**+(?:[.!,]|$| because)",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"""\W*+X\)?\.?["'”]""")  # the reply repeats: finish with "the answer is (X)"
_UNCLEAR = "?"


def gives_choice(answer: str, expected: str) -> bool:
    return final_choice(answer) == expected


def final_choice(answer: str) -> str | None:
    marks = heapq.merge(marks_in(answer), _decisions(answer), key=lambda mark: mark.position, reverse=True)
    letter = next(filter(None, map(_marked, marks)), None) or _unmarked(answer.strip())
    return None if letter == _UNCLEAR else letter


def _decisions(answer: str) -> Iterator[Mark]:
    """Such as "I choose" and "wait, it's", near the end."""
    for found in reversed(list(_DECISION.finditer(answer, max(0, len(answer) - REACH)))):
        yield Mark(Form.STATEMENT, found.start(), sentence_at(answer, found.end()))


def _marked(mark: Mark) -> str | None:
    text = mark.text
    if _PLACEHOLDER.match(text):
        return None
    if (opening := _OPENING.match(text)) and _is_an_option(opening):
        return _UNCLEAR if _SECOND_OPTION.match(text, opening.end()) else opening["letter"].upper()
    if _NONE_OF_THEM.match(text):
        return _UNCLEAR
    return _only_option_in(text)  # as in "the answer is Oslo (B)"


def _is_an_option(opening: re.Match[str]) -> bool:
    letter, rest = opening["letter"], opening.string[opening.end() :]
    if letter.islower():
        return bool(opening["closed"]) or not rest.strip(" .,")
    return bool(opening["closed"] or letter not in "AI" or _NOT_A_WORD.match(rest))


def _only_option_in(sentence: str) -> str | None:
    named = {bracketed or worded for bracketed, worded in _LABEL.findall(sentence)}
    return named.pop() if len(named) == 1 and not _DOUBT.search(sentence) else None


def _unmarked(answer: str) -> str | None:
    head, tail = answer[:REACH], answer[-REACH:]
    listed = {*_LISTED.findall(head), *_LISTED.findall(tail)}
    *earlier, last_line = tail.split("\n")
    alone = _ONLY_A_LETTER.fullmatch(last_line)
    if alone and not (earlier and _ONLY_A_LETTER.fullmatch(earlier[-1])):
        return alone["letter"].upper()
    if praised := _CALLED_CORRECT.findall(tail):
        is_sure = len(set(praised)) == 1 and not re.search(
            r"\b(?:[Ii]f|whether|or|nor) \(?[A-Z]\)? is ", tail
        )
        return str(praised[0]) if is_sure else None
    first_line = head.partition("\n")[0]
    opening = _ONLY_A_LETTER.fullmatch(first_line) or _LISTED.match(first_line)
    if opening and listed <= {letter := opening[1].upper()}:  # "B. Oslo", with no other option after it
        is_rejected = re.match(r".{0,6} (?:is|seems|looks) ", first_line) or _SECOND_OPTION.match(
            first_line, opening.end()
        )
        return (
            None if is_rejected or {"".join(found) for found in _LABEL.findall(tail)} - {letter} else letter
        )
    ending = re.search(r"(?:\bis|['’]s)[ :*]++(?:option )?\(?([A-Z])[)*]*+\.?\**+$", last_line)
    sentence = re.split(r"[.!?] ", last_line)[-1]
    return ending[1] if ending and not _DOUBT.search(sentence) and len(_LABEL.findall(sentence)) < 2 else None
