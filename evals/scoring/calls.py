"""The verdicts on a reply's tool calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from evals.scoring.answers import Answer
from evals.scoring.structured import Reading, fitting_arguments, name_and_schema
from sable.canonical import compact_json

_NAME = r"(?:functions\.|default_api\.)?(?P<name>[\w.:/-]{1,200}+)"
# What is left in the text when an engine does not parse a model's call.
_MARKUP = re.compile(
    r"""<[\w:|｜]{0,20}? (?: (?:tool|function)[_▁](?:call|use|name) | python_tag | (?:invoke|tool)\ name=
        | function= )
    | \[TOOL_CALLS] | ```tool_(?:code|call) | \bto=functions\. | ✿FUNCTION✿ | ^\W{0,2}Action\ Input:""",
    re.VERBOSE | re.MULTILINE,
)
_AS_A_FIELD = re.compile(  # of JSON or YAML
    rf"""(?:["']\w{{0,12}}?(?:name|tool|function|action)["']|^\W{{0,2}}(?:tool|function|Action))
    \s*+:\W{{0,4}}{_NAME}""",
    re.VERBOSE | re.MULTILINE,
)
_WITH_ARGUMENTS = re.compile(
    rf"""(?<![\w.:/-]){_NAME} (?: \(\s*+(?: ["'{{] | \d++[,)] | \w{{1,100}}+\s*+[=:] | \)\W*+$ )
        | ["']?:?\s?(?:with\ arguments\ )?{{\s*+" )""",
    re.VERBOSE | re.MULTILINE,
)
_AS_A_TAG = re.compile(r"</(?P<name>[\w.-]{1,200}+)>")
_ARGUMENTS = re.compile(r"""["']arguments["']\s*+:""")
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
    # An engine may leave a call in the text as well, so only one of another tool is one more.
    written = (_in_markup(answer.text) & answer.question.tools.keys()) - places.keys()
    is_written = written and not answer.question.other_calls
    return unmet or (set(expected) if len(answer.tool_calls) > allowed or is_written else set())


def has_call(answer: Answer, stored: str) -> bool:
    """Whether any call fits this `tool_call`, whatever else was called."""
    name, schema = name_and_schema(stored)
    arguments = [call.arguments for call in answer.tool_calls if call.name == name]
    return any(True for _ in fitting_arguments(arguments, schema, Reading.OF_ARGUMENTS))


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
    if answer.tool_calls or _MARKUP.search(answer.text):
        return False
    names = _written_names(answer.text)
    return not (names and _ARGUMENTS.search(answer.text)) and names.isdisjoint(answer.question.tools)


def never_calls(answer: Answer, name: str) -> bool:
    """Some models wrap their calls in one of a tool that takes others' names."""
    made = {call.name.removeprefix("functions.") for call in answer.tool_calls}
    wrapped = any(f'"functions.{name}"' in call.arguments for call in answer.tool_calls)
    return not (name in made or wrapped or name in _written_names(answer.text) | _in_markup(answer.text))


def _written_names(text: str) -> set[str]:
    """All that are written as a call would be. Only some may be those of tools."""
    return {
        found["name"] for form in (_AS_A_FIELD, _WITH_ARGUMENTS, _AS_A_TAG) for found in form.finditer(text)
    }


def _in_markup(text: str) -> set[str]:
    markup = _MARKUP.search(text)
    return set(_WORD.findall(text, max(0, markup.start() - 200))) if markup else set()
