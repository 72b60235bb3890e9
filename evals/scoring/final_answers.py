"""Whether a reply finally gives a short answer in words or signs, such as "no", "ant bee cat" or "] }"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evals.scoring.likeness import as_read
from evals.scoring.marks import (
    REACH,
    Form,
    Mark,
    after_retraction,
    first_reading,
    marks_and_cues,
    onward_from,
)
from evals.scoring.stated import Stated

_RIGHT, _WRONG = "right", "wrong"
_PAIRS = (("yes", "no"), ("true", "false"), ("valid", "invalid"))

_LATEX = re.compile(r"\\(?:text[a-z]*+|math[a-z]++|boxed)(?=\{)|\\[()\[\]]")
_LATEX_SPACE = re.compile(r"\\(?:[ ,;:!]|q?quad)")
_LATEX_MATHS = re.compile(r"[\s*:]*+(?:\\\((.*)\\\)|\\\[(.*)\\\])[\s*.]*+")
_LATEX_TEXT = re.compile(r"\s*+\\(?:text[a-z]*+|math[a-z]++)\{(.*)\}\s*+")
_ITEM_OR_FENCE = re.compile(r"^ *+(?:[-•] |\d{1,3}[.)] |```\w*+)", re.MULTILINE)
_AROUND_A_WORD = "*_`\"'«»‹›「」『』《》$:;!¡()[]{}\\"
_BETWEEN_WORDS = re.compile(r"[,，、。！।]|\\left|\\right")
_NOTATION = re.compile(r"[][()]|\\[{}]|(?<=\d)!")
_OPERATOR = re.compile(r"\w ?[+=*/^<>] ?\w")
_MERE_DRESS: tuple[list[str], ...] = ([], ["(", ")"], ["[", "]"])
# Korean and Japanese join "is" to the word before it, and Turkish does so after an apostrophe.
_JOINED_IS = re.compile(r"(?:입니다|이다|이에요|예요|です|である|だ|'[dt][ıiuü]r)(?=\W*+$)")
_AROUND_SIGNS = re.compile(r"""```\w*+|[\s,.:*_`"'“”$\\]""")
_OPTION_LABEL = re.compile(r"[\s*]*+\([A-Z]\) ")
_REMARK = re.compile(r",? (?:because|since)\b|, which\b| \((?=[A-Za-z])(?!or )| [–—]")
_PLACEHOLDER = re.compile(r"""\W*+X\W{0,2}["'”]""")  # the reply repeats: finish with "The answer is X"
# It opens a sentence, since a sorted list may hold any of these words.
_CORRECTION = re.compile(
    r"""(?:(?<!:)(?<!:\n)[.!?\n—]\s?|\b(?:but|no,|or|hmm,)\ ) (?:wait|actually|maybe|sorry|correction)
    (?: [,:.!]?\ it(?:['’]s|\ is|\ should\ be)\  | [,:.!]\  | \ (?=\w++[.!]) )""",
    re.VERBOSE | re.IGNORECASE,
)

_DRESS = r"""[\s*_`"'“$:({\[]*+"""
_UNDRESS = r"""[*_`"'”$)}\]]*+"""
_ADVERB = r"(?:(?:therefore|[a-z]{3,}ly),? )?"
_WORD = rf"{_DRESS}(?P<word>[a-z]++){_UNDRESS}"
_OPENING_WORD = re.compile(rf"{_DRESS}{_ADVERB}(?P<negated>not )?{_WORD}(?P<rest>.*)")
_ENDS_A_WORD = re.compile(r" *+(?:$|[^\w\s?'’-]|- |(?:because|since|as|for|in|here)\b)")
_CONCLUSION = re.compile(rf"(?: is|evaluates to|[,:]|\bso) {_ADVERB}{_WORD}[.!]?{_UNDRESS}$")
_DOUBT = re.compile(r"\b(?:if|whether|unless|either|might|may|could)\b")


def gives_final_answer(reply: Stated, expected: str) -> bool:
    return final_verdict(reply, expected) is True


def final_verdict(reply: Stated, expected: str) -> bool | None:
    """None if the reply neither marks an answer nor holds just this one."""
    text, expected = as_read(reply.text), as_read(expected)
    word = " ".join(_words(expected))
    pair = next((pair for pair in _PAIRS if word in pair), None)
    reader = (
        _OneOfTwo(word, pair) if pair else _Phrase(expected, is_signs=not any(map(str.isalnum, expected)))
    )
    retracted = after_retraction(text).lstrip(",. ")
    reading = _reading(retracted, reader, reply.is_cut) or _reading(text, reader, reply.is_cut)
    return None if reading is None else reading == _RIGHT


def is_one_of_two(expected: str) -> bool:
    return any(" ".join(_words(expected)) in pair for pair in _PAIRS)


def _reading(answer: str, reader: "_OneOfTwo | _Phrase", is_cut: bool) -> str | None:
    # A correction such as "Wait, it is no" counts as a bare label, since it may lead to a mere remark.
    marks = marks_and_cues(answer, _CORRECTION, Form.LABEL)
    marked = first_reading(
        marks, lambda mark: None if _PLACEHOLDER.match(mark.text) else reader.marked(mark, answer)
    )
    return marked or (None if is_cut else reader.unmarked(answer.strip()))


def _words(text: str) -> list[str]:
    bare = _ITEM_OR_FENCE.sub("", _LATEX.sub("", _LATEX_SPACE.sub(" ", text)))
    written = _BETWEEN_WORDS.sub(" ", bare.casefold()).split()
    return list(filter(None, (word.lstrip(_AROUND_A_WORD).rstrip(_AROUND_A_WORD + ".") for word in written)))


def _notation(text: str) -> list[str]:
    """The brackets and factorials, which tell (3,4] from [3,4) and 5! from 5."""
    return _NOTATION.findall(_LATEX.sub("", text))


def _signs(text: str) -> list[str]:
    inside = maths[1] or maths[2] or "" if (maths := _LATEX_MATHS.fullmatch(text)) else text
    return list(_AROUND_SIGNS.sub("", _LATEX_SPACE.sub("", inside).replace("\\rangle", ">")))


@dataclass(frozen=True, slots=True)
class _OneOfTwo:
    """The other word is known, so a verdict can be told from a remark and read where nothing marks it."""

    expected: str
    pair: tuple[str, str]

    def marked(self, mark: Mark, _answer: str) -> str | None:
        is_another_word = mark.form is not Form.LABEL and len(_words(mark.text)) == 1
        return self._opening(mark.text) or (_WRONG if is_another_word else None)

    def unmarked(self, answer: str) -> str | None:
        *earlier, last = _LATEX.sub("", answer[-REACH:]).casefold().split("\n")
        if len(_words(last)) == 1 and _words(last)[0] in self.pair:
            ends_the_options = earlier and _words(earlier[-1]) in ([word] for word in self.pair)
            return _WRONG if ends_the_options else self._verdict(_words(last)[0])
        sentence = re.split(r"[.!?] ", last)[-1]
        if (ending := _CONCLUSION.search(sentence)) and ending[1] in self.pair:
            return None if _DOUBT.search(sentence) else self._verdict(ending[1])
        return self._opening(answer[:REACH].partition("\n")[0])

    def _opening(self, text: str) -> str | None:
        opening = _OPENING_WORD.match(_LATEX.sub("", text).casefold())
        if not opening or opening["word"] not in self.pair:
            return None
        rival = self.pair[opening["word"] == self.pair[0]]
        if opening["negated"] or re.match(
            rf",? ?\(?(?:or|and|/)(?: maybe| perhaps)?\W*+{rival}\b", opening["rest"]
        ):
            return _WRONG
        return self._verdict(opening["word"]) if _ENDS_A_WORD.match(opening["rest"]) else None

    def _verdict(self, word: str) -> str:
        return _RIGHT if word == self.expected else _WRONG


@dataclass(frozen=True, slots=True)
class _Phrase:
    expected: str
    is_signs: bool

    def marked(self, mark: Mark, answer: str) -> str | None:
        texts = list(self._spans(mark, answer))
        if any(map(self._is_it, texts)):
            return _RIGHT
        given = self._parts(texts[0])
        if mark.form is not Form.LABEL:
            return _WRONG if given else None
        is_a_remark = set(given).isdisjoint(self._parts(self.expected))
        return None if is_a_remark else self.unmarked(answer) or _WRONG

    def unmarked(self, answer: str) -> str | None:
        """The whole reply, or what follows its last colon or blank line."""
        tail = answer[-REACH:]
        # Signs after a colon are as likely a step of the working.
        endings = [tail.rpartition("\n\n")[2], *([] if self.is_signs else [tail.rpartition(":")[2]])]
        return _RIGHT if any(map(self._is_it, [answer[: REACH + 1], *endings])) else None

    def _spans(self, mark: Mark, answer: str) -> Iterator[str]:
        onward = answer[mark.position : mark.position + REACH]
        if self.is_signs and mark.form is Form.BOX:  # its braces need not balance
            inside = onward.partition("\n")[0].partition("{")[2].rpartition("}")[0]
            yield dressed[1] if (dressed := _LATEX_TEXT.fullmatch(inside)) else inside
            return
        if mark.text[-1:].isdigit() and onward.partition(mark.text)[2].startswith("!"):
            yield f"{mark.text}!"
            return
        yield mark.text
        if mark.text.lstrip(" *:").startswith("\n"):  # a list or a code block, down to the next blank line
            yield onward_from(mark, answer).partition("\n\n")[0]
        yield _REMARK.split(mark.text, maxsplit=1)[0]
        if not self.is_signs:
            yield onward_from(mark, answer).partition("\n")[0]  # "St. Louis" is no whole sentence
            yield _OPTION_LABEL.sub("", mark.text, count=1)

    def _is_it(self, text: str) -> bool:
        due = self._parts(self.expected)
        given = self._parts(text), self._parts(_JOINED_IS.sub("", text))
        is_spaced_otherwise = _OPERATOR.search(self.expected) and "".join(due) == "".join(given[0])
        if not (due and (due in given or is_spaced_otherwise)):
            return False
        if self.is_signs or (signs := _notation(text)) == (wanted := _notation(self.expected)):
            return True
        # Brackets around a word or a list are dress. Around numbers they say what those are.
        has_numbers = len(due) > 1 and any(map(str.isdigit, self.expected))
        return signs in _MERE_DRESS and wanted in _MERE_DRESS and not (has_numbers and wanted)

    def _parts(self, text: str) -> list[str]:
        return _signs(text) if self.is_signs else _words(text)
