"""The verdicts on a reply's tool calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from evals.scoring.answers import Answer
from evals.scoring.structured import Reading, fitting_arguments, name_and_schema
from sable.canonical import compact_json

_NAME = r"(?:functions\.)?(?P<name>[\w.:/-]{1,200}+)"
# What is left in the text when an engine does not parse a model's call.
_MARKUP = re.compile(
    r"""<[|｜]? (?:\w{1,20}:)? (?: (?:tool|function)[_▁]calls? | python_tag | tool_use ) (?:\b|[_▁])
    | \[TOOL_CALLS] | ```tool_(?:code|call) | <function= | <invoke\ name= | \bto=functions\.
    | ^Action\ Input:""",
    re.VERBOSE | re.MULTILINE,
)
_AS_JSON = re.compile(rf"""["'](?:name|tool|tool_name|function|action)["']\s*+:\s*+["']{_NAME}["']""")
_ARGUMENTS_KEY = re.compile(r"""["'](?:arguments|args|action_input)["']\s*+:""")
_AS_CODE = re.compile(
    rf"""(?<![\w.:/-]){_NAME}(?:\(\s*+(?:["'{{)\d]|\w{{1,100}}+\s*+[=:])|["']?:? ?{{\s*+")"""
)
_AS_TAG = re.compile(rf"<{_NAME}[> ]")
_WORD = re.compile(r"[\w-]++")


def unmet_calls(answer: Answer, expected: Mapping[int, str]) -> set[int]:
    """Those of the `tool_call` assertions, by index, that fail once each is paired with a call of its own.

    A call that is left over belongs to no assertion, so it fails them all.
    """
    places: dict[str, list[int]] = defaultdict(list)
    for place, call in enumerate(answer.tool_calls):
        places[call.name].append(place)

    def fitting(name: str, schema: str, reading: Reading) -> Iterator[int]:
        among = places.get(name, [])
        arguments = [answer.tool_calls[place].arguments for place in among]
        return (among[found] for found in fitting_arguments(arguments, schema, reading))

    for name in list(places):
        declared = answer.question.tools.get(name)
        places[name] = list(fitting(name, compact_json(declared) if declared else "", Reading.OF_A_TOOL))
    # No pairing needs more of one assertion's calls than there are assertions.
    candidates = {
        index: list(islice(fitting(*name_and_schema(stored), Reading.OF_ARGUMENTS), len(expected)))
        for index, stored in expected.items()
    }
    unmet = _unpaired(candidates)
    allowed = sum(map(len, places.values())) if answer.question.other_calls else len(expected)
    return unmet or (set(expected) if len(answer.tool_calls) > allowed else set())


def _unpaired(candidates: Mapping[int, list[int]]) -> set[int]:
    """An assertion gives up its call to another if it can take a different one."""
    owners: dict[int, int] = {}

    def pair(index: int, tried: set[int]) -> bool:
        for place in candidates[index]:
            if place not in tried:
                tried.add(place)
                if place not in owners or pair(owners[place], tried):
                    owners[place] = index
                    return True
        return False

    return {index for index in candidates if not pair(index, set())}


def calls_none(answer: Answer, _: str) -> bool:
    text = answer.text
    if answer.tool_calls or _MARKUP.search(text) or (_AS_JSON.search(text) and _ARGUMENTS_KEY.search(text)):
        return False
    return not answer.question.tools or _written_names(text).isdisjoint(answer.question.tools)


def never_calls(answer: Answer, name: str) -> bool:
    if any(call.name == name for call in answer.tool_calls) or name in _written_names(answer.text):
        return False
    markup = _MARKUP.search(answer.text)
    return not markup or name not in _WORD.findall(answer.text, max(0, markup.start() - 200))


def _written_names(text: str) -> set[str]:
    """All that are written as a call would be. Only some may be those of tools."""
    names = {found["name"] for form in (_AS_JSON, _AS_CODE, _AS_TAG) for found in form.finditer(text)}
    return names | {name.rpartition(".")[2] for name in names}
