"""Turns a model's JSON into values that the validator can take, whatever numbers and escapes it holds."""

import json
import re
import sys
from typing import Any

from evals.scoring.json_text import is_json, refuse_constant
from sable.canonical import compact_json

DEEPEST = 64  # as for `is_json`

_LARGEST = sys.float_info.max
_LARGEST_PLAIN_INTEGER = 1e21  # JavaScript writes larger ones with an exponent
_MAY_HOLD_SURROGATE = re.compile("[\ud800-\udfff]|\\\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _float(written: str) -> float:
    number = float(written)
    if abs(number) > _LARGEST_PLAIN_INTEGER:
        return max(-_LARGEST, min(number, _LARGEST))
    return int(number) if number.is_integer() else number  # so that 1.0 and 1 have one spelling


def _integer(written: str) -> float:
    return int(written) if len(written) <= sys.float_info.max_10_exp else _float(written)


_DECODER = json.JSONDecoder(parse_float=_float, parse_int=_integer, parse_constant=refuse_constant)


def decode(text: str) -> Any:
    """Raises ValueError for just the texts that `is_json` fails."""
    if text.count("[") + text.count("{") > DEEPEST and not is_json(text, ""):
        raise ValueError("not JSON, or nested too deeply")
    return decode_shallow(text)


def decode_shallow(text: str) -> Any:
    """For text that is known to nest no deeper than `DEEPEST`."""
    value = _DECODER.decode(text)
    if _MAY_HOLD_SURROGATE.search(text):  # half of a character cannot be handed to Rust
        return json.loads(_SURROGATE.sub("\ufffd", compact_json(value)))
    return value
