"""The assertions that hold an answer or a tool call to a JSON Schema."""

from evals.scoring.structured.checks import contains_json, fits_schema, has_call
from evals.scoring.structured.reading import CALL, OPTIONAL_SCHEMA, SCHEMA
from evals.scoring.structured.words import call_in_words, schema_in_words

__all__ = [
    "CALL",
    "OPTIONAL_SCHEMA",
    "SCHEMA",
    "call_in_words",
    "contains_json",
    "fits_schema",
    "has_call",
    "schema_in_words",
]
