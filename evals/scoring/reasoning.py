"""Separates a reply's answer from the reasoning that some engines leave in its text."""

import re
from itertools import islice

# More tags than this are no answer. The bound keeps a reply made of tags as quick to read as any other.
_MOST_TAGS = 1000
_NAME = r"(?:[\w:|-]{0,30}?think(?:[\w:-]|\|(?!>)){0,60}+|thought|reasoning)"
_ENDING = r"[\w:]{0,30}?(?<![a-z])(?:end|stop|close)(?![a-z])"  # as in <|end_of_thinking|>
_TAG = re.compile(
    rf"""(?=[<\[◁][/|｜]?[a-z][\w:|-]) (?:  # the look ahead only saves time
        (?P<opening> <(?![|｜])(?P<opened>{_NAME})(?:\ \w++="[^<>\n]{{0,80}}")?> | \[THINK\] | ◁think▷
            | <[|｜](?!{_ENDING})(?:{_NAME}|begin_of_thought)[|｜]>
            | <\|channel\|>analysis<\|message\|> | <\|channel>thought )
        | </(?P<closed>{_NAME})> | \[/THINK\] | ◁/think▷ | <[|｜]/?(?:{_NAME}|end_of_thought)[|｜]>
        | <\|channel\|>final<\|message\|> | <channel\|>
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_BETWEEN_SENTENCES = re.compile(r"(?:^|[\n.!?。:\d\ufeff\u200b])\s*+$")
_AFTER_A_MENTION = re.compile(r" (?:tag|token|marker)s?\b")
_BEFORE_A_MENTION = re.compile(r"\b(?:with|the|an?|use|like|by) $")
_QUOTES = ("`", '"', "'")


def answer_of(reply: str, *, trim: bool) -> str:
    """The part of a reply that is scored."""
    answer = _without_reasoning(reply)
    return answer.strip() if trim else answer


def _without_reasoning(reply: str) -> str:
    if reply.startswith("analysis"):  # all that is left of the channel tags if an engine drops special tokens
        reply = reply.rpartition("assistantfinal")[2]
    tags = list(islice(_TAG.finditer(reply), _MOST_TAGS + 1))
    if len(tags) > _MOST_TAGS:
        return ""
    kept: list[str] = []
    start = fences = fences_counted_to = 0
    block = None  # the tag that opened the reasoning that we are in
    mentioned = 0  # opening tags that the answer only talks about, as in "use <think> and </think>"
    for tag in tags:
        before = reply[max(start, tag.start() - 200) : tag.start()]
        if block:
            if _closes(tag, block):
                start, block = tag.end(), None
        elif tag["opening"]:
            fences += reply.count("```", max(start, fences_counted_to), tag.start())
            fences_counted_to = tag.start()
            # In the middle of a sentence, a tag that text follows at once opens a block too.
            is_in_use = not before.endswith(_QUOTES) and reply[tag.end() : tag.end() + 1].isalpha()
            if (_BETWEEN_SENTENCES.search(before) or is_in_use) and not fences % 2:
                kept.append(reply[start : tag.start()])
                block = tag
            else:
                mentioned += 1
        elif mentioned:
            mentioned -= 1
        elif not _is_mentioned(tag, before):
            # The chat template opened this block, so the reply has only its end.
            kept, start, fences = [""], tag.end(), 0
    if not kept:
        return reply
    return "".join(kept if block else [*kept, reply[start:]]).lstrip("\ufeff\u200b").lstrip()


def _closes(tag: re.Match[str], block: re.Match[str]) -> bool:
    """A model may write other tags while it reasons, and may end <thinking> with </think>."""
    opened, closed = (
        "think" if "think" in (name := (found or "").lower()) else name
        for found in (block["opened"], tag["closed"])
    )
    return not tag["opening"] and opened == closed


def _is_mentioned(tag: re.Match[str], before: str) -> bool:
    is_quoted = before.endswith(_QUOTES) and tag.string.startswith(before[-1], tag.end())
    is_in_a_sentence = bool(_BEFORE_A_MENTION.search(before)) and tag.string.startswith(" ", tag.end())
    return is_quoted or is_in_a_sentence or bool(_AFTER_A_MENTION.match(tag.string, tag.end()))
