"""Finds the JSON objects and arrays in an answer, in time linear in its length."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from evals.scoring.structured.decoding import DEEPEST, decode_shallow

# Broken JSON is read again from each bracket inside it, so the search has an allowance of steps.
# A step is one bracket, or `_CHARS_PER_STEP` characters between brackets.
_FREE_STEPS = 100_000
_ANSWER_CHARS_PER_EXTRA_STEP = 8
_CHARS_PER_STEP = 32
_STEPS_PER_DECODING = 10

_OPENING = re.compile(r'\{(?=[ \t\r\n]*+["}])|\[(?=[ \t\r\n]*+(?:[-0-9"\[\]{]|true|false|null))')
_AFTER_A_KEY = re.compile(r"""[{,]\s*+["'][^\n"']*+["']\s*+:[\s\[]*+$""")
# An unclosed string matches too, so that all that was read is charged for.
_UP_TO_BRACKET = re.compile(r'(?:[-+.,:0-9Eaeflnrstu \t\r\n]++|"(?:[^"\\\n]++|\\.)*+"?)*+([\[{])?')


def containers_in(answer: str) -> Iterator[Any]:
    """With those in a list, but none that is an object's member. Ends early if the allowance is spent."""
    return _Search(answer).containers()


class _Search:
    def __init__(self, answer: str) -> None:
        self.answer = answer
        self.steps_left = _FREE_STEPS + len(answer) // _ANSWER_CHARS_PER_EXTRA_STEP
        self.is_unclosed = bytearray(len(answer))  # by position: it never closes, or nests too deeply

    def containers(self) -> Iterator[Any]:
        position = 0
        while self.steps_left > 0 and (opening := _OPENING.search(self.answer, position)):
            start, position = opening.span()
            self.steps_left -= 1
            if self.is_unclosed[start] or not (end := self._end_of(start)):
                continue
            self.steps_left -= _STEPS_PER_DECODING + (end - start) // _CHARS_PER_STEP
            try:
                value = decode_shallow(self.answer[start:end])
            except ValueError:
                continue
            # Its object may be broken, or cut off.
            if not _AFTER_A_KEY.search(self.answer, max(0, start - 200), start):
                yield from _with_items(value)
            position = end

    def _end_of(self, start: int) -> int | None:
        """Where the bracket at `start` closes. Notes those inside that do not, to spare reading them."""
        opened = deque([start], maxlen=DEEPEST)  # one that falls out stays marked
        self.is_unclosed[start] = True
        position = start + 1
        while opened and self.steps_left > 0 and (stretch := _UP_TO_BRACKET.match(self.answer, position)):
            self.steps_left -= 1 + (stretch.end() - position) // _CHARS_PER_STEP
            position = stretch.end()
            if stretch.lastindex:
                opened.append(position - 1)
                self.is_unclosed[position - 1] = True
            elif self.answer.startswith(("]", "}"), position):
                self.is_unclosed[opened.pop()] = False
                position += 1
            else:
                break
        return None if self.is_unclosed[start] else position


def _with_items(container: Any) -> Iterator[Any]:
    waiting = deque([container])
    while waiting:
        yield (outer := waiting.popleft())
        if isinstance(outer, list):
            waiting += [item for item in outer if isinstance(item, dict | list)]
