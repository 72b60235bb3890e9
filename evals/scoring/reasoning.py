"""Separates a reply's answer from the reasoning that some engines leave in its text."""

import re
from itertools import islice

# More tags than this are no answer. The bound keeps a reply made of tags as quick to read as any other.
_MOST_TAGS = 1000
_NAMES = "think|thinking|thought|reasoning|seed:think"
_TAG = re.compile(
    rf"""(?=[<\[◁])(?:
        (?P<opening> <(?:{_NAMES})> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|>
            | <\|channel\|>analysis<\|message\|> | <\|channel>thought | <\|START_THINKING\|> )
        | </(?:{_NAMES})> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|>
        | <\|channel\|>final<\|message\|> | <channel\|> | <\|END_THINKING\|>
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_BETWEEN_SENTENCES = re.compile(r"(?:^|[\n.!?。])\s*+$")
_QUOTES = ("`", '"', "'")


def answer_of(reply: str, *, trim: bool) -> str:
    """The part of a reply that is scored."""
    answer = _without_reasoning(reply)
    return answer.strip() if trim else answer


def _without_reasoning(reply: str) -> str:
    tags = list(islice(_TAG.finditer(reply), _MOST_TAGS + 1))
    if len(tags) > _MOST_TAGS:
        return ""
    kept: list[str] = []
    start, inside = 0, False
    mentioned = 0  # opening tags that the answer only talks about, as in "use <think> and </think>"
    for tag in tags:
        before = reply[max(start, tag.start() - 200) : tag.start()]
        if tag["opening"]:
            if inside:
                continue  # a model that reasons about its own tags does not open a second block
            if _BETWEEN_SENTENCES.search(before):
                kept.append(reply[start : tag.start()])
                inside = True
            else:
                mentioned += 1
        elif inside:
            start, inside = tag.end(), False
        elif mentioned:
            mentioned -= 1
        elif not (before.endswith(_QUOTES) and reply.startswith(before[-1], tag.end())):
            # The chat template opened this block, so the reply has only its end.
            kept, start = [""], tag.end()
    if not kept:
        return reply
    return "".join(kept if inside else [*kept, reply[start:]]).lstrip()
