"""Counts sentences by rules that approximate Punkt, the trained splitter that IFEval's authors use.

As there, a line break ends no sentence, and the `1.` of a numbered list is a sentence of its own.
"""

import re
from itertools import groupby

_ABBREVIATIONS = (
    "mr mrs ms dr prof sr jr st gen col lt maj sen rep inc corp co ltd bros vs ave ft mg yr ok "
    "jan feb aug sep sept oct nov dec tues wed fri a.m p.m a.d u.s u.k u.n u.s.a d.c l.a n.y ph.d m.b.a"
)
_OPENING_WORDS = (
    "According Although Among Both But Despite Even He However I If In Indeed Instead It Many Meanwhile "
    "Moreover Most Nevertheless Nonetheless Nor Similarly Since So Some The There These They This Though "
    "Thus Under When While Yet"
)
_CLOSERS = "\"')]}‘’“”«»"


def _preceded_by(words: str) -> str:
    """Looks back from after a full stop. A lookbehind has one width, so there is one for each length."""
    groups = groupby(sorted(words.split(), key=len), key=len)
    return "|".join(rf"(?<=(?<![\w.])(?i:{'|'.join(map(re.escape, group))})\.)" for _, group in groups)


_OPENER_NEXT = rf"(?=\s++(?:{'|'.join(_OPENING_WORDS.split())}|(?i:the|he|it|but|they)(?<=[A-Z]))\b)"
_LOWER_CASE_NEXT = r"(?=\s*+[a-zß-öø-ÿа-я;:,.!?])"
_ELLIPSIS = r"(?<=\.\.)|(?=\s\.)"
_NUMBER_OR_LABEL = r"(?<=\d\.)|(?<=^[^\W\d]\.)|(?<=\bI\.)"
_INITIAL = r"(?<=(?<![\w.'’-])[^\W\d]\.)"

# One pattern and no loop, so that an answer of nothing but full stops costs little more than prose.
_SENTENCE_END = re.compile(
    rf"""
    [.?!] (?= [{re.escape(_CLOSERS)}(\[{{;:*@?!] | \s++\S )
    (?:
        (?<!\.)
      | (?:{_NUMBER_OR_LABEL}) (?!{_LOWER_CASE_NEXT})
      | (?!{_ELLIPSIS}|{_NUMBER_OR_LABEL}|{_INITIAL}|{_preceded_by(_ABBREVIATIONS)})
      | {_OPENER_NEXT}
    )
    \S*
    """,
    re.VERBOSE | re.MULTILINE,
)


def count_sentences(answer: str) -> int:
    # Quotes and brackets that close the last sentence do not start another.
    return _SENTENCE_END.subn("", answer.rstrip().rstrip(_CLOSERS + " \n"))[1] + 1
