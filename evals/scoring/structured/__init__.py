"""The assertions that hold an answer or a tool call to a JSON Schema."""

from evals.scoring.structured.checks import contains_json, fits_schema, fitting_arguments, name_and_schema
from evals.scoring.structured.reading import CALL, OPTIONAL_SCHEMA, SCHEMA, TOOL_SCHEMA, tool_name
from evals.scoring.structured.validators import Reading
from evals.scoring.structured.words import call_in_words, schema_in_words

__all__ = [
    "CALL",
    "OPTIONAL_SCHEMA",
    "SCHEMA",
    "TOOL_SCHEMA",
    "Reading",
    "call_in_words",
    "contains_json",
    "fits_schema",
    "fitting_arguments",
    "name_and_schema",
    "schema_in_words",
    "tool_name",
]
