"""Promptfoo's types of assertion, each as those of Sable's that give the same verdict."""

import re
from collections.abc import Callable
from typing import Any

from evals.suitefiles.promptfoo.code import require_code
from evals.suitefiles.promptfoo.javascript import printed, stringified, typed
from evals.suitefiles.shorthand import comma_list, expand, is_promptfoo_only, known_type, spelled, type_named
from sable.reading.faults import quoted
from sable.reading.fields import is_given, kind_of

Documents = list[dict[str, Any]]

BY_THRESHOLD = {"cost": "max_cost_usd", "latency": "max_latency_ms"}
# Sable's judge has one prompt, so each of these is put to it as a rubric.
REWORDED = {
    "answer_relevance": "The answer responds to what was asked, and keeps to it.",
    "model_graded_closedqa": "{}",
    "g_eval": "{}",
    "factuality": "The answer contradicts no fact in this reference, though it may say more or less: {}",
}
REWORDED["model_graded_factuality"] = REWORDED["factuality"]
# Each is given the share that its threshold asks for, and is followed by the context.
OF_CONTEXT = {
    "context_faithfulness": "At least {share} of the answer's claims of fact follow from the context below.",
    "context_recall": "Whatever the answer says, the context below has at least {share} of these facts: {}",
    "context_relevance": "Whatever the answer says, at least {share} of the context below bears on this: {}",
}
JUDGED = tuple(start + name for name in ("llm_rubric", *REWORDED, *OF_CONTEXT) for start in ("", "not_"))
IN_CODE = ("python", "javascript", "not_python", "not_javascript")
# Sable has no type for these, so they run in Node, on the output's `text` and the assertion's `value`.
IN_NODE = {
    "regex": "return new RegExp(value).test(text);",
    "is_json": "try { JSON.parse(text); return true; } catch { return false; }",
    "levenshtein": """let row = [...Array(value.length + 1).keys()];
for (const letter of text.split("")) {
  const above = row;
  row = [above[0] + 1];
  for (let i = 0; i < value.length; i++)
    row.push(Math.min(row[i] + 1, above[i + 1] + 1, above[i] + (letter !== value[i])));
}
return row.at(-1) <= (threshold ?? 5);""",
}
ONLY_IN_NODE = ("levenshtein", "not_levenshtein", "not_is_json")
_USUAL_SHARE = 0.5

_TEXT_TYPES = ("contains", "icontains", "equals", "not_contains", "not_icontains", "not_equals")
_FOR_EACH_ITEM = {
    "contains_all": "contains",
    "icontains_all": "icontains",
    "not_contains_any": "not_contains",
    "not_icontains_any": "not_icontains",
}
_USE_A_RUBRIC = "describe a right answer in an llm-rubric"
_INSTEAD = {
    r"ruby|webhook|fn|eval": "write the check as a python or javascript assertion",
    r"similar.*": f"it needs embeddings; {_USE_A_RUBRIC}",
    r"classifier|moderation|guardrails|pi": f"it needs another service; {_USE_A_RUBRIC}",
    r"bleu|gleu|meteor|rouge_\w": "work the score out in a python or javascript assertion",
    r"is_valid_\w+_call|tool_call_f1": "write {type: tool_call, value: {name: TOOL, arguments: SCHEMA}}",
    r"select_best|max_score": "remove it; Sable compares the variants by their other assertions",
    r"is_refusal": "say in an llm-rubric whether the answer should refuse",
    r"i?contains_all": "to forbid every one of the texts, write not-contains-any",
    r"(is|contains)_(json|html|xml|sql)": f"use regex or not-regex, or {_USE_A_RUBRIC}",
    r"cost|latency|finish_reason|perplexity\w*|trace_\w+|trajectory.*|skill_used": "remove it",
}
_JAVASCRIPT_ESCAPE = re.compile(r"\\u([0-9A-Fa-f]{4})|\\.|\[\^\]", re.DOTALL)


def is_translated(name: str) -> bool:
    return spelled(name) in (*_TRANSLATIONS, *JUDGED, *IN_CODE)


def assertion_type(name: str) -> str:
    """Raises ValueError, with what to write instead, unless `translated` takes the type."""
    if spelled(name) in ONLY_IN_NODE:
        require_code(f"{quoted(name)} runs as code")
    if is_translated(name) or spelled(name) in ONLY_IN_NODE:
        return spelled(name)
    if known_type(name) or not is_promptfoo_only(spelled(name)):
        return type_named(name)
    positive = spelled(name).removeprefix("not_")
    advice = next(
        (words for types, words in _INSTEAD.items() if re.fullmatch(types, positive)), _USE_A_RUBRIC
    )
    raise ValueError(f"the promptfoo type {quoted(name)} is not supported: {advice}")


def translated(type_name: str, value: Any) -> Documents:
    """`value` has its templates filled in. Raises ValueError with the cause."""
    return _TRANSLATIONS.get(type_name, expand)(type_name, value)


def _text(value: Any) -> Any:
    """An unquoted 5.0 is 5. What is no text at all is left for the validator to refuse."""
    return printed(typed(value)) if isinstance(value, str) and is_given(value) else value


def _texts(value: Any) -> list[Any]:
    items = comma_list(_text(value)) if isinstance(value, str) else value
    if not isinstance(items, list) or not items:
        raise ValueError(f"needs a list of texts, found {kind_of(value or None)}")
    return [*map(_text, items)]


def _one_text(name: str, value: Any) -> Documents:
    if name == "equals" and isinstance(value, dict | list):
        return _is_json(name, {"const": value})
    return [{"type": name, "value": _text(value)}]


def _is_schema(value: Any) -> bool:
    return bool(typed(value))  # promptfoo takes `value: false` for none


def _is_json(_: str, schema: Any) -> Documents:
    # json_schema alone would pass JSON in a code fence.
    fits = [{"type": "json_schema", "value": schema}] if _is_schema(schema) else []
    return [{"type": "is_json"}, *fits]


def _contains_json(name: str, schema: Any) -> Documents:
    # Promptfoo looks only for objects, so a citation such as [1] must not pass.
    return [{"type": name, "value": schema if _is_schema(schema) else {"type": "object"}}]


def _regex(name: str, pattern: Any) -> Documents:
    def for_re2(found: re.Match[str]) -> str:
        return rf"\x{{{found[1]}}}" if found[1] else r"[\s\S]" if found[0] == "[^]" else found[0]

    is_text = isinstance(pattern, str) and is_given(pattern)
    return [{"type": name, "value": _JAVASCRIPT_ESCAPE.sub(for_re2, pattern) if is_text else pattern}]


def _not_starts_with(_: str, value: Any) -> Documents:
    if not (isinstance(value, str) and value):
        raise ValueError(f"needs a text, found {kind_of(value or None)}")
    return [{"type": "not_regex", "value": "^" + re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", value)}]


def _word_count(_: str, value: Any) -> Documents:
    bounds = value if isinstance(value, dict) else {"min": value, "max": value}
    if not bounds or bounds.keys() - {"min", "max"}:
        raise ValueError("needs a number of words, or min and max")
    return [{"type": f"{end}_words", "value": count} for end, count in bounds.items()]


def rubric_for(name: str, value: Any, threshold: float | None) -> Any:
    """The judge gives no score, so a threshold is put to it in words."""
    kind = name.removeprefix("not_")
    if kind == "g_eval" and isinstance(value, list):
        value = "\n".join(printed(typed(item)) for item in value)
    words = stringified(typed(value)) if isinstance(value, dict | list) else value
    wording = OF_CONTEXT.get(kind) or REWORDED.get(kind, "{}")
    if "{}" in wording and not (is_given(words) and words):
        return None  # the validator says what is missing
    share = f"{100 * (_USUAL_SHARE if threshold is None else threshold):g}%"
    rubric = wording.format(words, share=share)
    if threshold and kind not in OF_CONTEXT:
        scale = "on its own scale, or else from 0 to 1"
        rubric += f"\nThis is met if the answer deserves a score of at least {threshold:g} for it, {scale}."
    return rubric if kind == name else f"The answer does not meet this description: {rubric}"


_TRANSLATIONS: dict[str, Callable[[str, Any], Documents]] = {
    **dict.fromkeys(_TEXT_TYPES, _one_text),
    **dict.fromkeys(("contains_any", "icontains_any"), lambda name, value: expand(name, _texts(value))),
    **dict.fromkeys(
        _FOR_EACH_ITEM,
        lambda name, value: [{"type": _FOR_EACH_ITEM[name], "value": t} for t in _texts(value)],
    ),
    **dict.fromkeys(BY_THRESHOLD, lambda name, value: [{"type": BY_THRESHOLD[name], "value": value}]),
    **dict.fromkeys(("regex", "not_regex"), _regex),
    "not_starts_with": _not_starts_with,
    "is_json": _is_json,
    "contains_json": _contains_json,
    "word_count": _word_count,
}
