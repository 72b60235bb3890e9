import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evals.scoring.ifeval import expectation, follows, read_instruction
from evals.scoring.ifeval.instructions import INSTRUCTIONS
from evals.scoring.ifeval.sentences import count_sentences
from evals.scoring.ifeval.words import count_capital_words
from sable.reading.documents import parse_yaml
from tests.needs import ROOT, public_data

ENGLISH = "The train leaves early in the morning, so we should pack our bags tonight."
GERMAN = "Der Zug fährt früh am Morgen, also sollten wir heute Abend die Koffer packen."
DUTCH = "De trein vertrekt vroeg in de ochtend, dus we moeten vanavond onze koffers pakken."
HINDI = "ट्रेन सुबह जल्दी निकलती है, इसलिए हमें आज रात ही अपना सामान बाँध लेना चाहिए।"

# For each kind: its arguments, what it expects, answers that follow it and answers that do not.
EXAMPLES = {
    "change_case:capital_word_frequency": (
        {"capital_relation": "at least", "capital_frequency": 2},
        "at least 2 words in capitals",
        ["STOP right NOW", "I like NASA"],
        ["STOP Right Now", "a WELL-KNOWN fact"],
    ),
    "change_case:english_capital": (
        {},
        "an answer in English, all in capitals",
        [ENGLISH.upper()],
        [ENGLISH, GERMAN.upper(), "42"],
    ),
    "change_case:english_lowercase": (
        {},
        "an answer in English, all in lower case",
        [ENGLISH.lower()],
        [ENGLISH, GERMAN.lower(), "42"],
    ),
    "combination:repeat_prompt": (
        {"prompt_to_repeat": "Name a bird. "},
        "a start that repeats 'Name a bird.'",
        ["Name a bird. Wren.", "\nNAME A BIRD.\nWren"],
        ["Sure! Name a bird. Wren.", "Name a bird: wren"],
    ),
    "combination:two_responses": (
        {},
        "two different responses divided by ******",
        ["Tea\n******\nCoffee", "******Tea******Coffee******"],
        ["Tea", "Tea\n******\nTea", "Tea****** ******Coffee", "Tea******Coffee******Milk"],
    ),
    "detectable_content:number_placeholders": (
        {"num_placeholders": 2},
        "at least 2 placeholders in square brackets",
        ["[name] of [town]", "[a][b][c]"],
        ["[name]", "[[name]]", "[name] of [to\nwn]"],
    ),
    "detectable_content:postscript": (
        {"postscript_marker": "P.S."},
        "a postscript marked 'P.S.'",
        ["Bye.\nP.S. Write soon.", "Bye. p. s. write soon"],
        ["Bye.\nPS Write soon.", "Pass."],
    ),
    "detectable_format:constrained_response": (
        {},
        "one of 'My answer is yes.', 'My answer is no.', 'My answer is maybe.'",
        ["My answer is no.", "Well. My answer is maybe. Ask again."],
        ["Yes.", "my answer is yes.", "My answer is yes"],
    ),
    "detectable_format:json_format": (
        {},
        "nothing but JSON, bare or in a code fence",
        ['{"a": 1}', "```json\n[1]\n```\n", "```\n{}\n```"],
        ['Here: {"a": 1}', "{a: 1}", "NaN", "[" * 5000 + "]" * 5000],
    ),
    "detectable_format:multiple_sections": (
        {"section_spliter": "Day", "num_sections": 2},
        "at least 2 sections headed 'Day' and a number",
        ["Day 1\nRest\n## Day 2\nWalk", "Day1 Day2 Day3"],
        ["Day 1\nRest", "DAY 1 DAY 2", "Day one, Day two", "Day 1 \0 2"],
    ),
    "detectable_format:number_bullet_lists": (
        {"num_bullets": 2},
        "exactly 2 bullet points",
        ["* a\n* b", "**List**\n- a\n\n  * b"],
        ["* a", "* a\n* b\n* c", "1. a\n2. b", "* a\n* b\n---"],
    ),
    "detectable_format:number_highlighted_sections": (
        {"num_highlights": 2},
        "at least 2 parts highlighted with asterisks",
        ["*a* and *b*", "**a** and *b*"],
        ["**a**", "*a* and * *", "*a* and *b\nc*"],
    ),
    "detectable_format:title": (
        {},
        "a title between << and >>",
        ["<<Rain>>\nIt falls.", "# <<a>>"],
        ["<Rain>", "<< >>", "<<<>>>", "<<Ra\nin>>", ">>Rain<<"],
    ),
    "keywords:existence": (
        {"keywords": ["cat", "c++"]},
        "a mention of 'cat', 'c++'",
        ["A Cat writes C++.", "concatenate in c++"],
        ["A cat writes C.", "c++"],
    ),
    "keywords:forbidden_words": (
        {"forbidden_words": ["cat", "ice cream", "a.c"]},
        "no use of 'cat', 'ice cream', 'a.c'",
        ["Cats concatenate.", "nice cream", "abc", "caté"],
        ["CAT", "the cat's bowl", "Ice cream!", "\0cat\0"],
    ),
    "keywords:frequency": (
        {"keyword": "war", "relation": "less than", "frequency": 2},
        "'war' fewer than 2 times",
        ["Peace", "War"],
        ["War, war", "a warm war"],
    ),
    "keywords:letter_frequency": (
        {"letter": "#", "let_relation": "at least", "let_frequency": 2},
        "'#' at least 2 times",
        ["#a #b"],
        ["#a", "abcdefghijklmnopqrstuvwxyz" * 2],
    ),
    "language:response_language": (
        {"language": "de"},
        "an answer in German",
        [GERMAN],
        [ENGLISH, DUTCH, HINDI, "12 + 30"],
    ),
    "length_constraints:nth_paragraph_first_word": (
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "Then"},
        "exactly 2 paragraphs, with paragraph 2 starting with 'Then'",
        ["First.\n\nThen this.", 'First.\n\n"THEN," she said.', "\n\nFirst.\n\n\n\nThen."],
        ["First.\nThen this.", "Then.\n\nFirst.", "First.\n\nThence.", "First.\n\nThen.\n\nLast."],
    ),
    "length_constraints:number_paragraphs": (
        {"num_paragraphs": 2},
        "exactly 2 paragraphs divided by ***",
        ["a\n***\nb", "***\na *** b\n***"],
        ["a\n\nb", "a *** b *** c", "a\n***\n***\nb"],
    ),
    "length_constraints:number_sentences": (
        {"relation": "less than", "num_sentences": 3},
        "fewer than 3 sentences",
        ["One. Two.", "Dr. Lee paid $3.50. Why?"],
        ["One. Two! Three?"],
    ),
    "length_constraints:number_words": (
        {"relation": "at least", "num_words": 3},
        "at least 3 words",
        ["one two three", "it's fine"],
        ["one - two"],
    ),
    "punctuation:no_comma": ({}, "no commas", ["None here."], ["One, here.", "1,000"]),
    "startend:end_checker": (
        {"end_phrase": "Any questions?"},
        "the ending 'Any questions?'",
        ["Done. any questions?\n", '"Done. Any questions?"'],
        ["Any questions? Bye.", "Any questions"],
    ),
    "startend:quotation": (
        {},
        "the whole answer in double quotes",
        ['"Hello"', ' "a" and "b"\n'],
        ['"', '"Hello".', "“Hello”"],
    ),
}
WORDS = "length_constraints:number_words"
STORED_WORDS = '{"instruction":"length_constraints:number_words","relation":"at least","num_words":300}'


def stored(instruction, **arguments):
    return read_instruction({"instruction": instruction, **arguments})


def test_all_25_kinds_have_examples():
    assert list(EXAMPLES) == list(INSTRUCTIONS)
    assert len(EXAMPLES) == 25


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_kind_tells_answers_apart_and_says_what_it_expects(kind):
    arguments, phrase, following, others = EXAMPLES[kind]
    instruction = stored(kind, **arguments)
    assert read_instruction(instruction) == instruction
    assert expectation(instruction) == phrase
    assert [
        answer for answer in [*following, *others, "", " \n"] if follows(answer, instruction)
    ] == following


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        ("No full stop", 1),
        ("A heading\n\nAnd a line.", 1),
        ('She said "Go." He went.', 2),
        ('"It is over. Go home."', 2),
        ("What?! Yes.", 2),
        ("Mr. Ng met J. K. Rao at 9 a.m. on Monday.", 1),
        ("We toured the U.S. The trip was long.", 2),
        ("Well... maybe. See example.com for 2.5 more.", 2),
        ("1. Mix it.\n2. Bake it.", 4),
        ("it rained. we stayed in.", 2),
    ],
)
def test_sentences_are_counted_as_punkt_counts_them(answer, count):
    assert count_sentences(answer) == count


@pytest.mark.parametrize(
    ("answer", "count"),
    [("I'm here", 1), ("DON'T", 2), ("**BIG**,(BOLD)", 2), ("AND/OR the U.S.A.", 2), ("42 iPhones", 0)],
)
def test_words_in_capitals_are_counted_as_the_authors_count_them(answer, count):
    assert count_capital_words(answer) == count


def test_an_argument_is_never_a_pattern():
    assert not follows("aaa", stored("keywords:existence", keywords=["(a+)+"]))
    assert follows(
        "(1 (2", stored("detectable_format:multiple_sections", section_spliter="(", num_sections=2)
    )
    assert follows("n.b. Soon", stored("detectable_content:postscript", postscript_marker="N.B."))
    assert not follows("nobody", stored("detectable_content:postscript", postscript_marker="N.B."))


def test_an_end_phrase_may_itself_end_in_a_quote():
    assert follows('Just say "hi"', stored("startend:end_checker", end_phrase='say "hi"'))


def test_a_mixed_answer_is_in_the_language_of_most_of_it():
    hindi = stored("language:response_language", language="hi")
    assert follows("\n".join([HINDI, HINDI, ENGLISH]), hindi)
    assert not follows("\n".join([HINDI, ENGLISH, ENGLISH]), hindi)


def test_threads_agree_on_a_language():
    hindi = stored("language:response_language", language="HI")
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda answer: follows(answer, hindi), [HINDI, GERMAN] * 20)) == [True, False] * 20
        )


def test_importing_loads_no_language_model():
    script = "import sys, evals.scoring.ifeval; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    "written",
    [
        {"num_words": "300", "relation": "at least", "id": WORDS},
        {
            "instruction_id": f"en:{WORDS}",
            "kwargs": {"num_words": 300.0, "relation": "at least", "letter": None},
        },
        {"id": WORDS, "kwargs": '{"num_words": 300, "relation": "at least"}', "keyword": ""},
        f"{{instruction: '{WORDS}', relation: at least, num_words: 300}}",
        parse_yaml(f"instruction: {WORDS}\nrelation: at least\nnum_words: 300\nletter: null"),
    ],
)
def test_every_spelling_is_stored_alike(written):
    assert read_instruction(written) == STORED_WORDS


def test_a_bare_id_stands_for_an_instruction_without_arguments():
    assert read_instruction("punctuation:no_comma") == '{"instruction":"punctuation:no_comma"}'


@pytest.mark.parametrize("keywords", [parse_yaml("[007, true]"), '["007", "true"]'])
def test_keywords_stay_as_they_were_typed(keywords):
    assert json.loads(stored("keywords:existence", keywords=keywords))["keywords"] == ["007", "true"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (None, "expected an instruction such as .* found nothing"),
        ("", "found nothing"),
        ([WORDS], "found a list"),
        ({"num_words": 3}, "names no instruction"),
        ({"id": WORDS, "instruction": WORDS}, "give only one of"),
        ("no_comma", r"did you mean punctuation:no_comma\?"),
        ("punctuation:no_commas", r"did you mean punctuation:no_comma\?"),
        ("rhyme", "unknown instruction 'rhyme'; the instructions are change_case:"),
        ({"id": [WORDS]}, "unknown instruction a list"),
        (WORDS, "needs relation, num_words"),
        ({"id": WORDS, "words": 3}, "unknown argument 'words'; .* takes relation, num_words"),
        ({"id": "startend:quotation", "letter": "a"}, "takes no arguments"),
        ({"id": WORDS, "kwargs": [1]}, "kwargs: expected a mapping"),
        ({"id": WORDS, "num_words": 3, "kwargs": {"num_words": 4}}, "both inside and outside kwargs"),
        ({"id": WORDS, "relation": "at most", "num_words": 3}, "relation: expected one of at least, less"),
        ({"id": WORDS, "relation": "at least", "num_words": 2.5}, "num_words: expected a whole number"),
        ({"id": WORDS, "relation": "at least", "num_words": True}, "num_words: expected a whole number"),
    ],
)
def test_a_bad_instruction_is_refused_with_its_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        read_instruction(written)


@pytest.mark.parametrize(
    ("kind", "name", "value", "cause"),
    [
        ("keywords:existence", "keywords", "cat", "expected a list of words"),
        ("keywords:existence", "keywords", [], "expected 1 to 100 words"),
        ("keywords:existence", "keywords", ["a"] * 101, "expected 1 to 100 words"),
        ("keywords:existence", "keywords", ["a", " "], "an item of the list: is blank"),
        ("keywords:frequency", "keyword", "a" * 2000, "the limit is 1 KiB"),
        ("keywords:frequency", "keyword", "a\0", "NUL"),
        ("keywords:letter_frequency", "letter", "ab", "expected one character"),
        ("language:response_language", "language", "German", "expected one of ar, bg"),
        ("length_constraints:nth_paragraph_first_word", "first_word", "And so", "expected one word"),
        ("length_constraints:nth_paragraph_first_word", "nth_paragraph", 0, "from 1 to"),
        ("length_constraints:nth_paragraph_first_word", "nth_paragraph", 3, "no answer could pass"),
    ],
)
def test_a_bad_argument_is_refused_by_name(kind, name, value, cause):
    with pytest.raises(ValueError, match=f"^{name}.*{cause}"):
        stored(kind, **EXAMPLES[kind][0] | {name: value})


def test_recorded_replies_get_the_authors_verdicts():
    prompts, replies = (
        {
            row["key"]: row
            for row in map(json.loads, public_data(f"data/ifeval/{name}").read_bytes().splitlines())
        }
        for name in ("input_data.jsonl", "replies.jsonl")
    )
    differences = []
    for key, prompt in prompts.items():
        reply, verdicts = replies[key]["reply"], replies[key]["followed"]
        for kind, arguments, verdict in zip(
            prompt["instruction_id_list"], prompt["kwargs"], verdicts, strict=True
        ):
            if follows(reply, stored(kind, **arguments)) != verdict:
                differences.append((key, kind))
    assert len(prompts) == 541
    # The authors' detector fails to see English in a name of three words and in a list of first names.
    assert differences == [(1843, "change_case:english_lowercase"), (3456, "change_case:english_capital")]
