"""What to type for each kind of assertion. A kind that is not here still works, with a plainer hint."""

from dataclasses import dataclass

from evals.scoring.kinds import value_form


@dataclass(frozen=True, slots=True)
class Hint:
    words: str
    example: str = ""


_SCHEMA = '{"type": "object", "required": ["status"]}'
_HINTS = {
    "contains": Hint("Text that the answer has, in the same case."),
    "icontains": Hint("Text that the answer has, in any case."),
    "not_contains": Hint("Text that the answer must not have."),
    "not_icontains": Hint("Text that the answer must not have, in any case."),
    "equals": Hint("The whole answer, exactly."),
    "not_equals": Hint("The one answer that fails."),
    "starts_with": Hint("Text that the answer starts with."),
    "regex": Hint("An RE2 pattern that is found in the answer.", r"order \d+"),
    "not_regex": Hint("An RE2 pattern that is not found in the answer.", r"(?i)as an ai"),
    "min_length": Hint("The fewest characters.", "20"),
    "max_length": Hint("The most characters.", "500"),
    "min_words": Hint("The fewest words, counted between spaces.", "5"),
    "max_words": Hint("The most words, counted between spaces.", "100"),
    "contains_any": Hint("Texts, one to a line. The answer has at least one."),
    "icontains_any": Hint("Texts, one to a line. The answer has at least one, in any case."),
    "number": Hint("The number that the answer gives.", "42"),
    "choice": Hint("The letter of the right option.", "B"),
    "final_answer": Hint("The word or few words that the reply finally gives.", "yes"),
    "is_json": Hint("No value. The answer is JSON."),
    "json_schema": Hint("A JSON Schema, in JSON or YAML, that the whole answer fits.", _SCHEMA),
    "contains_json": Hint("A JSON Schema that some JSON in the answer fits, or nothing for any.", _SCHEMA),
    "tool_call": Hint(
        "A tool’s name, alone or with a JSON Schema for its arguments.",
        '{"name": "refund", "arguments": {"properties": {"order": {"const": 12}}, "required": ["order"]}}',
    ),
    "no_tool_call": Hint("No value. The answer calls no tool."),
    "ifeval": Hint(
        "One of IFEval’s instructions, with its arguments.",
        '{"instruction": "keywords:existence", "keywords": ["refund"]}',
    ),
    "max_latency_ms": Hint("The most milliseconds that the answer may take.", "3000"),
    "max_cost_usd": Hint("The most dollars that the answer may cost.", "0.002"),
    "rubric": Hint("One thing for the judge to look for. A case may have several.", "Apologises once."),
}


def hint_for(kind: str) -> Hint:
    if kind in _HINTS or not kind:
        return _HINTS.get(kind, Hint(""))
    if value_form(kind).is_absent:
        return Hint("No value.")
    return Hint("Texts, one to a line." if value_form(kind).is_list else "One value.")
