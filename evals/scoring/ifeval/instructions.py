"""The kinds of instruction: for each, its arguments, its check and what it expects in plain words."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evals.scoring.ifeval import layout, words
from evals.scoring.ifeval.arguments import Relation
from evals.scoring.ifeval.languages import LANGUAGE_NAMES, is_written_in
from evals.scoring.ifeval.sentences import count_sentences
from sable.reading.faults import quoted


@dataclass(frozen=True, slots=True)
class Instruction:
    arguments: tuple[str, ...]  # in the order in which they are stored, and passed to the two functions
    check: Callable[..., bool]  # takes the answer first
    phrase: Callable[..., str]


def _compares(found: int, relation: str, limit: int) -> bool:
    return found >= limit if relation == Relation.AT_LEAST else found < limit


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _bounded(relation: str, limit: int, noun: str) -> str:
    return f"{'at least' if relation == Relation.AT_LEAST else 'fewer than'} {_counted(limit, noun)}"


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(quoted, texts))


def _text_frequency(*arguments: str) -> Instruction:
    return Instruction(
        arguments,
        lambda answer, text, relation, limit: _compares(words.count_text(answer, text), relation, limit),
        lambda text, relation, limit: f"{quoted(text)} {_bounded(relation, limit, 'time')}",
    )


INSTRUCTIONS: dict[str, Instruction] = {
    "change_case:capital_word_frequency": Instruction(
        ("capital_relation", "capital_frequency"),
        lambda answer, relation, limit: _compares(words.count_capital_words(answer), relation, limit),
        lambda relation, limit: f"{_bounded(relation, limit, 'word')} in capitals",
    ),
    "change_case:english_capital": Instruction(
        (),
        lambda answer: answer.isupper() and is_written_in(answer, "en"),
        lambda: "an answer in English, all in capitals",
    ),
    "change_case:english_lowercase": Instruction(
        (),
        lambda answer: answer.islower() and is_written_in(answer, "en"),
        lambda: "an answer in English, all in lower case",
    ),
    "combination:repeat_prompt": Instruction(
        ("prompt_to_repeat",), words.starts_with, lambda prompt: f"a start that repeats {quoted(prompt)}"
    ),
    "combination:two_responses": Instruction(
        (), layout.has_two_responses, lambda: "two different responses divided by ******"
    ),
    "detectable_content:number_placeholders": Instruction(
        ("num_placeholders",),
        lambda answer, least: layout.count_placeholders(answer) >= least,
        lambda least: f"at least {_counted(least, 'placeholder')} in square brackets",
    ),
    "detectable_content:postscript": Instruction(
        ("postscript_marker",), words.has_postscript, lambda marker: f"a postscript marked {quoted(marker)}"
    ),
    "detectable_format:constrained_response": Instruction(
        (), words.has_fixed_answer, lambda: f"one of {_listed(words.FIXED_ANSWERS)}"
    ),
    "detectable_format:json_format": Instruction(
        (), layout.is_fenced_or_bare_json, lambda: "nothing but JSON, bare or in a code fence"
    ),
    "detectable_format:multiple_sections": Instruction(
        ("section_spliter", "num_sections"),
        lambda answer, heading, least: layout.count_sections(answer, heading) >= least,
        lambda heading, least: f"at least {_counted(least, 'section')} headed {quoted(heading)} and a number",
    ),
    "detectable_format:number_bullet_lists": Instruction(
        ("num_bullets",),
        lambda answer, count: layout.count_bullets(answer) == count,
        lambda count: f"exactly {_counted(count, 'bullet point')}",
    ),
    "detectable_format:number_highlighted_sections": Instruction(
        ("num_highlights",),
        lambda answer, least: layout.count_highlights(answer) >= least,
        lambda least: f"at least {_counted(least, 'part')} highlighted with asterisks",
    ),
    "detectable_format:title": Instruction((), layout.has_title, lambda: "a title between << and >>"),
    "keywords:existence": Instruction(
        ("keywords",), words.has_keywords, lambda keywords: f"a mention of {_listed(keywords)}"
    ),
    "keywords:forbidden_words": Instruction(
        ("forbidden_words",), words.avoids_words, lambda forbidden: f"no use of {_listed(forbidden)}"
    ),
    "keywords:frequency": _text_frequency("keyword", "relation", "frequency"),
    # Any character is counted. For one outside a to z, the authors' checker has drawn a letter at random.
    "keywords:letter_frequency": _text_frequency("letter", "let_relation", "let_frequency"),
    "language:response_language": Instruction(
        ("language",), is_written_in, lambda language: f"an answer in {LANGUAGE_NAMES[language]}"
    ),
    "length_constraints:nth_paragraph_first_word": Instruction(
        ("num_paragraphs", "nth_paragraph", "first_word"),
        layout.has_paragraph_starting,
        lambda count, nth, word: (
            f"exactly {_counted(count, 'paragraph')}, with paragraph {nth} starting with {quoted(word)}"
        ),
    ),
    "length_constraints:number_paragraphs": Instruction(
        ("num_paragraphs",),
        layout.has_divided_paragraphs,
        lambda count: f"exactly {_counted(count, 'paragraph')} divided by ***",
    ),
    "length_constraints:number_sentences": Instruction(
        ("relation", "num_sentences"),
        lambda answer, relation, limit: _compares(count_sentences(answer), relation, limit),
        lambda relation, limit: _bounded(relation, limit, "sentence"),
    ),
    "length_constraints:number_words": Instruction(
        ("relation", "num_words"),
        lambda answer, relation, limit: _compares(words.count_words(answer), relation, limit),
        lambda relation, limit: _bounded(relation, limit, "word"),
    ),
    "punctuation:no_comma": Instruction((), lambda answer: "," not in answer, lambda: "no commas"),
    "startend:end_checker": Instruction(
        ("end_phrase",), words.ends_with, lambda phrase: f"the ending {quoted(phrase)}"
    ),
    "startend:quotation": Instruction((), layout.is_quoted, lambda: "the whole answer in double quotes"),
}


def follows(answer: str, stored: str) -> bool:
    """A blank answer follows no instruction, not even one that only forbids."""
    instruction, values = _loaded(stored)
    return bool(answer.strip()) and instruction.check(answer, *values)


def expectation(stored: str) -> str:
    """A phrase to follow "Expected "."""
    instruction, values = _loaded(stored)
    return instruction.phrase(*values)


def _loaded(stored: str) -> tuple[Instruction, list[object]]:
    fields = json.loads(stored)
    instruction = INSTRUCTIONS[fields["instruction"]]
    return instruction, [fields[name] for name in instruction.arguments]
