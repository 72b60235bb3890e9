"""Checks on an answer's words. An argument is always plain text, though the authors read it as a pattern."""

import re

_WORD = re.compile(r"\w+")
_WORD_EDGE = re.compile(r"\b")
# Hyphens, slashes and full stops join, and contractions come apart: "I'm" has one word in capitals.
_TOKEN_BREAK = re.compile(
    r"""[][(){}<>;@#$%&?!*`"«»“”„‘’\u2012-\u2015]|[:,](?!\d)|\.\.|--|'(?=(?i:[smd]|ll|re|ve)\b)|N'(?=T\b)"""
)
_USUAL_POSTSCRIPTS = {"P.S.": re.compile(r"p\.\s?s\."), "P.P.S": re.compile(r"p\.\s?p\.\s?s")}
FIXED_ANSWERS = ("My answer is yes.", "My answer is no.", "My answer is maybe.")


def count_words(answer: str) -> int:
    return _WORD.subn("", answer)[1]


def count_capital_words(answer: str) -> int:
    return sum(map(str.isupper, _TOKEN_BREAK.sub(" ", answer).split()))


def count_text(answer: str, wanted: str) -> int:
    """In any case, and inside longer words too."""
    return answer.lower().count(wanted.lower())


def has_keywords(answer: str, keywords: list[str]) -> bool:
    lowered = answer.lower()
    return all(keyword.lower() in lowered for keyword in keywords)


def avoids_words(answer: str, words: list[str]) -> bool:
    lowered = answer.lower()
    suspects = [word for word in map(str.lower, words) if word in lowered]
    marked = _with_edges_marked(lowered) if suspects else ""
    return not any(_with_edges_marked(word) in marked for word in suspects)


def _with_edges_marked(content: str) -> str:
    """Turns a search for whole words into a search for a substring, which takes linear time."""
    return _WORD_EDGE.sub("\0", content.replace("\0", "\ufffd"))


def has_postscript(answer: str, marker: str) -> bool:
    """Anywhere in the answer. The two usual markers may be spaced out, as in "P. S."."""
    if marker in _USUAL_POSTSCRIPTS:
        return bool(_USUAL_POSTSCRIPTS[marker].search(answer.lower()))
    return marker.lower() in answer.lower()


def has_fixed_answer(answer: str) -> bool:
    return any(option in answer for option in FIXED_ANSWERS)


def starts_with(answer: str, opening: str) -> bool:
    return answer.lstrip().lower().startswith(opening.lower())


def ends_with(answer: str, phrase: str) -> bool:
    """Closing quotes may follow, since a prompt can also ask for the whole answer in quotes."""
    lowered = answer.rstrip().lower()
    return any(ending.endswith(phrase.lower()) for ending in (lowered, lowered.rstrip('"')))
