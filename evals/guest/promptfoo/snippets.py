"""A config's code as functions, whether it names a file or is written in place."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from evals.guest.functions import CodeFailed, Function, described
from evals.guest.values import whole_text
from evals.suitefiles.promptfoo.code import function_in
from evals.suitefiles.promptfoo.files import is_reference
from evals.suitefiles.promptfoo.javascript import stringified, typed
from sable.guest.calling import OPAQUE
from sable.reading.faults import quoted

_IS_A_FUNCTION = re.compile(r"\(.*?\)\s*=>|function\s*\(.*?\)")
_HTTP_PARAMETERS = {"transformRequest": "prompt, vars, context", "transformResponse": "json, text, context"}
# Only JavaScript's own parser can tell a semicolon that ends a statement from one in a pattern.
_RETURNING_THE_LAST_STATEMENT = """const code = %s;
const parses = (end) => { try { return new Function(code.slice(0, end)); } catch {} };
const end = [...code.matchAll(/;/g)].map((found) => found.index + 1).findLast(parses);
const body = end ? `${code.slice(0, end)} return ${code.slice(end)}` : code;
module.exports = new Function("output", "context", body);"""


def check_in(code: str, language: str) -> Function:
    """One line is an expression, and several are a function's body."""
    title = f"The {language} check {quoted(code.strip())}"
    if language == "python":
        indent = next(iter(re.findall(r"(?m)^(?!\s*$)\s+", code)), "    ")
        body = re.sub("(?m)^", indent, code if "\n" in code else f"return {code}")
        return Function(
            title, "main", source=f"import json\ndef main(output, context):\n{body}\n", group="config"
        )
    if "\n" not in code.rstrip():
        code = code.strip().rstrip(";")
        if re.match(r"(const|let|var)\s", code):
            return _javascript(title, _RETURNING_THE_LAST_STATEMENT % json.dumps(code))
        code = f"return {code}"
    return _javascript(title, _exported("output, context", code))


@cache
def transform_in(code: str, folder: Path, key: str = "transform") -> Function:
    if is_reference(code):
        return function_in(code, folder, "get_transform")
    if not (parameters := _HTTP_PARAMETERS.get(key)):
        parameters = "vars, context" if key == "transformVars" else "output, context"
        body = code if "\n" in code else f"return {code}"
    elif _IS_A_FUNCTION.match(code := code.strip()):
        body = f"return ({code})({parameters})"
    else:
        body = code if key == "transformRequest" and re.search(r"\breturn\b", code) else f"return ({code})"
    return _javascript(f"The {key}", _exported(parameters, body))


def text_of(output: Any, source: str) -> str:
    """An output may be any JSON, which the checks of text see written out. Raises CodeFailed."""
    text = output if isinstance(output, str) else stringified(typed(output))
    if output is None or (text is not output and f'"{OPAQUE}"' in text):
        raise CodeFailed(f"{source} gave {described(output)} as the output, which must be text or JSON.")
    return whole_text(text)


def _exported(parameters: str, body: str) -> str:
    return f"module.exports = function ({parameters}) {{ {body}\n}};"


def _javascript(title: str, source: str) -> Function:
    return Function(title, "default", "javascript", source=source, group="config")
