"""Reads an instruction as a person, a template or a copy of IFEval's data wrote it."""

from difflib import get_close_matches
from typing import Any

from evals.scoring.ifeval.arguments import ARGUMENTS
from evals.scoring.ifeval.instructions import INSTRUCTIONS
from sable.canonical import compact_json
from sable.limits import MAX_ID_CHARS, MAX_REQUEST_BYTES
from sable.reading.fields import bounded_text, is_given, kind_of, shown
from sable.reading.json_values import structure

_ID_KEYS = ("instruction", "id", "instruction_id")
_EXAMPLE = '{instruction: "detectable_format:number_bullet_lists", num_bullets: 3}'


def read_instruction(value: object) -> str:
    """The JSON text to store, which reads as itself. Raises ValueError with the cause."""
    fields = _fields(value)
    ids = [fields.pop(key) for key in _ID_KEYS if key in fields]
    if not ids:
        raise ValueError(f"names no instruction; write one such as {_EXAMPLE}")
    if len(ids) > 1:
        raise ValueError(f"give only one of {', '.join(_ID_KEYS)}")
    instruction_id = _known_id(ids[0])
    return compact_json({"instruction": instruction_id, **_arguments(instruction_id, fields)})


def _fields(value: object) -> dict[str, Any]:
    written = _parsed(value)
    if isinstance(written, str):
        return {"instruction": written}
    if not isinstance(written, dict):
        raise ValueError(f"expected an instruction such as {_EXAMPLE}, found {kind_of(written)}")
    fields = _given(written)
    nested = _parsed(fields.pop("kwargs", {}))
    if not isinstance(nested, dict):
        raise ValueError(f"kwargs: expected a mapping, found {kind_of(nested)}")
    nested = _given(nested)
    if twice := [name for name in nested if name in fields]:
        raise ValueError(f"{shown(twice[0])} is given both inside and outside kwargs")
    return fields | nested


def _parsed(value: object) -> object:
    # A mapping is left as it is, since `structure` would turn the keyword 007 into the number 7.
    if isinstance(value, str) and is_given(value):
        return structure(bounded_text(value, MAX_REQUEST_BYTES))
    return value if is_given(value) else None


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """A table has a column for every argument of every kind, so most of a row is null or empty."""
    return {name: value for name, value in fields.items() if is_given(value) and value != ""}


def _known_id(value: object) -> str:
    written = value.strip().removeprefix("en:")[:MAX_ID_CHARS] if isinstance(value, str) else ""
    if written in INSTRUCTIONS:
        return written
    similar = [known for known in INSTRUCTIONS if known.endswith(f":{written}")]
    similar = similar or get_close_matches(written, INSTRUCTIONS, n=1, cutoff=0.8)
    hint = f"did you mean {similar[0]}?" if similar else f"the instructions are {', '.join(INSTRUCTIONS)}"
    raise ValueError(f"unknown instruction {shown(value)}; {hint}")


def _arguments(instruction_id: str, fields: dict[str, Any]) -> dict[str, Any]:
    names = INSTRUCTIONS[instruction_id].arguments
    if unknown := [name for name in fields if name not in names]:
        takes = ", ".join(names) or "no arguments"
        raise ValueError(f"unknown argument {shown(unknown[0])}; {instruction_id} takes {takes}")
    if missing := [name for name in names if name not in fields]:
        raise ValueError(f"{instruction_id} needs {', '.join(missing)}")
    arguments: dict[str, Any] = {}
    for name in names:
        try:
            arguments[name] = ARGUMENTS[name](fields[name])
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    if "nth_paragraph" in arguments and arguments["nth_paragraph"] > arguments["num_paragraphs"]:
        raise ValueError("nth_paragraph is greater than num_paragraphs, so no answer could pass")
    return arguments
