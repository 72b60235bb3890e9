"""What --allow-code opens to a config: its functions, and the environment."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from evals.guest.functions import Function
from evals.suitefiles.promptfoo.javascript import with_texts
from evals.suitefiles.promptfoo.nunjucks import Nunjucks
from sable import guest
from sable.reading.faults import quoted
from sable.reading.terms import current_terms

ENV_TAG = re.compile(r"\{\{[^{}]*?\benv(?:\.|\[['\"])(\w+)[^{}]*+\}\}")
_FUNCTION = re.compile(r"(?:file://|python:)?(.+\.(?:(py)|[cm]?[jt]s))(?::([\w.]+))?")


def require_code(what: str) -> None:
    """`what` ends so that "which" can follow. Raises ValueError unless code is allowed."""
    if refusal := current_terms().code_refusal():
        raise ValueError(f"{what}, which {refusal}")


def language_of(reference: str) -> str | None:
    found = _FUNCTION.fullmatch(reference[:1000])
    return found and ("python" if found[2] else "javascript")


def function_in(reference: str, folder: Path, usual_name: str = "", group: str = "config") -> Function:
    """From `file://checks.py:polite`. Without a name it is `usual_name`, or JavaScript's default export."""
    if not (found := _FUNCTION.fullmatch(reference)):
        raise ValueError(f"{quoted(reference)} is neither Python nor JavaScript")
    name = found[3] or (usual_name if found[2] else "default")
    path = found[1].replace("\\", "/")  # as it is written on Windows
    return Function.named(f"{path}:{name}", folder, "python" if found[2] else "javascript", group)


def environment(own: Mapping[str, Any]) -> dict[str, Any]:
    """`own` is the config's `env`, which goes before the caller's."""
    return {**(guest.callers_environment or os.environ), **(with_env(own, {}) if own else {})}


def with_env(node: Any, own: Mapping[str, Any]) -> Any:
    """Fills in the tags that read `env`, and leaves the others. What it returns is never stored."""

    def filled(tag: re.Match[str]) -> str:
        return "".join(Nunjucks(unset).compile(tag[0]).pieces({"env": environment(own)}))

    return with_texts(node, lambda text: ENV_TAG.sub(filled, text))


def unset(name: str) -> NoReturn:
    raise ValueError(f"needs {name.removeprefix('env.')} in the environment; set it, or give it a default")
