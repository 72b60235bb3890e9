"""Finds a variable that no template uses, though its author meant one to.

Promptfoo says nothing of it, and sends the prompt with a default, a gap or another branch in its place.
"""

import re
from collections import Counter
from collections.abc import Set
from difflib import SequenceMatcher
from functools import cache

from evals.suitefiles.promptfoo.javascript import texts_in
from evals.suitefiles.promptfoo.prompts import Prompt
from evals.suitefiles.promptfoo.report import ConfigReport
from evals.suitefiles.promptfoo.tests import Test, words_in
from evals.suitefiles.shorthand import spelled
from sable.reading.faults import quoted

_A_CHECK = re.compile(r"(not_)?(i?contains(_any|_all|_json)?|equals|regex|starts_with|llm_rubric)|assert")
_A_REMARK = re.compile(r"(\w+_)?(id|name|note|comment|description|reason|category|tag|source|expected)s?")
_LETTERS_APART = 2  # one that is wrong, or two that are swapped


def refuse_misspellings(
    prompts: list[Prompt], default: Test, tests: list[Test], names: Set[str], report: ConfigReport
) -> None:
    """`names` are those of the variables that a test gives or a template looks for."""
    sources = [prompt.source or "" for prompt in prompts]
    parts = [[t.variables, t.options, [check.value for check in t.checks]] for t in (default, *tests)]
    used = names & words_in([*sources, *{text for text in texts_in(parts) if "{" in text}])
    in_single_braces = set(re.findall(r"\{(\w+)\}", " ".join(sources)))

    @cache
    def alike(name: str) -> list[str]:
        report.spend(0, len(used))
        return sorted(other for other in used if _is_alike(name, other))

    @cache
    def stands_for(name: str) -> list[str]:
        """The defaults that it shortens or spells out, or that just the tests without it replace."""
        defaults = [] if _A_REMARK.fullmatch(spelled(name)) else sorted(used & default.variables.keys())
        report.spend(0, len(defaults))
        return [
            other
            for other in defaults
            if _is_short_for(name, other)
            or _is_short_for(other, name)
            or (0 < given[other] == len(tests) - given[name] and given_apart(name, other))
        ]

    def given_apart(name: str, other: str) -> bool:
        report.spend(0, len(tests))
        return not any(name in test.variables and other in test.variables for test in tests)

    given = Counter(name for test in tests for name in test.variables)
    for test in (default, *tests):
        for name in (name for name in test.variables if name not in used):
            if meant := [other for other in (*alike(name), *stands_for(name)) if other not in test.variables]:
                advice = f"did you mean {meant[0]}?"
            elif name in in_single_braces:
                advice = f"in the prompt, write {{{{{name}}}}} for {{{name}}}"
            elif _A_CHECK.fullmatch(spelled(name)) and not test.is_refused:
                advice = "a check goes under assert, or in a table's __expected column"
            else:
                continue
            report.add(test.trail, f"no template uses the variable {quoted(name)}; {advice}")


def _is_short_for(short: str, name: str) -> bool:
    """As lang is for language and target_lang, and ctx for context."""
    short, word = short[:20].lower(), spelled(name[:100]).rpartition("_")[2]
    letters = iter(word)
    is_contracted = not re.search("[aeiou]", short[1:]) and all(letter in letters for letter in short)
    is_series = word[-1:].isdigit()
    return (
        len(short) > 2
        and not is_series
        and word[:1] == short[0]
        and (word.startswith(short) or is_contracted)
    )


def _is_alike(name: str, other: str) -> bool:
    first, second = (re.sub(r"[\W_]", "", each[:100].casefold()) for each in (name, other))
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    # Names that differ in a number are a series, and short ones are all alike.
    is_near = shared > _LETTERS_APART and re.sub(r"\D", "", first) == re.sub(r"\D", "", second)
    return first == second or (is_near and len(first + second) - 2 * shared <= _LETTERS_APART)
