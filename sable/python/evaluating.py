"""From keyword arguments to the command's flags, and from the caller's functions to names."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from sable.python.child import run_in_a_child
from sable.python.results import Error, Result, result_of

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Path = str | os.PathLike[str]
Cases = Path | Iterable[Mapping[str, Any]] | Mapping[str, Any]
Target = str | Callable[..., Any]
_LONGEST_NAME = 200


class Options(TypedDict, total=False):
    """The flags of `sable eval`. A list repeats one, and None leaves it out."""

    target: Target | Sequence[Target] | None
    model: str | Sequence[str] | None
    judge: str | None
    name: str | None  # of the suite, which keeps the history and the labels of a list of cases
    allow_code: bool
    python: Path | None
    base_url: str | None
    api_key_env: str | None
    header: Mapping[str, str] | Sequence[str] | None
    extra_body: Mapping[str, Any] | None
    omit: str | Sequence[str] | None
    max_tokens: int | None
    judge_max_tokens: int | None
    temperature: float | None  # None sends none
    concurrency: int | None
    timeout: int | None
    max_cost_usd: float | str | None
    recipe: Path | None
    tag: str | Sequence[str] | None
    limit: int | None
    samples: int | None
    allow_unchecked: bool
    resume: bool
    dry_run: bool
    min_pass_rate: float | str | None
    label: str | None
    baseline: Path | None
    allow_drop: float | str | None
    fail_on_regression: bool
    report: Path | None
    answers: Path | None
    junit: Path | None
    show_output: bool


def evaluate(cases: Cases, **options: Unpack[Options]) -> Result:
    """Scores a file of cases, a list of them or a whole suite, as `sable eval` does.

    A `target` may be a function, and so may an assertion: `fn(output, context)`. They run in this process,
    several at once unless `concurrency=1`. A failed gate or call is in the result. A refusal raises `Error`.
    """
    __tracebackhide__ = True
    return _evaluate(cases, options, None, [])


async def evaluate_async(cases: Cases, **options: Unpack[Options]) -> Result:
    """The same, for async functions that use what belongs to the running loop, such as an async fixture."""
    import asyncio

    stoppers: list[Callable[[], None]] = []
    try:
        return await asyncio.to_thread(_evaluate, cases, options, asyncio.get_running_loop(), stoppers)
    except asyncio.CancelledError:
        for stop in stoppers:
            stop()
        raise


def _evaluate(
    cases: Cases, options: Options, loop: "AbstractEventLoop | None", stoppers: list[Callable[[], None]]
) -> Result:
    __tracebackhide__ = True
    functions, given = _Functions(), dict(options)
    request: dict[str, Any] = {"name": given.pop("name", None), "cases": None}
    flags = list(_flags(given, functions))
    if isinstance(cases, str | os.PathLike):
        file = os.fspath(cases)
    else:
        # It has no file, so its history is that of the folder, and under pytest that of the test.
        file, test = "*", os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        request["usual_name"] = test[-_LONGEST_NAME:] or "cases"
        try:
            request["cases"] = json.dumps(functions.named_in(cases))
        except (TypeError, ValueError, RecursionError) as error:
            raise Error(f"The cases must be a path, or values that JSON can hold: {error}") from None
    request["flags"] = [*flags, "--", file]
    request["functions"] = list(functions.by_name)
    sent = run_in_a_child(
        request, functions.by_name, loop, stoppers, is_in_a_transaction=_is_in_a_transaction()
    )
    if "refusal" in sent:
        raise Error(sent["refusal"])
    return result_of(sent)


class _Functions:
    def __init__(self) -> None:
        self.by_name: dict[str, Callable[..., Any]] = {}
        self._names: dict[tuple[int, bool], str] = {}
        self._counts: dict[str, int] = {}

    def name_of(self, function: Callable[..., Any], *, is_a_target: bool = False) -> str:
        """Its own name, which is the same in every run. A second function of that name gets a number."""
        if (key := (id(function), is_a_target)) not in self._names:
            inner = getattr(function, "func", function)  # of a partial
            name = str(getattr(inner, "__qualname__", type(inner).__name__)).rpartition("<locals>.")[2]
            module = getattr(inner, "__module__", None)
            name = f"{module}:{name}" if is_a_target and module not in (None, "__main__") else name
            self._counts[name] = count = self._counts.get(name, 0) + 1
            self._names[key] = name = name if count == 1 else f"{name} #{count}"
            self.by_name[name] = function
        return self._names[key]

    def named_in(self, node: Any, key: object = None) -> Any:
        if callable(node) and key in ("assertions", "value"):
            return self.name_of(node) if key == "value" else {"type": "python", "value": self.name_of(node)}
        if isinstance(node, Mapping):
            return {name: self.named_in(value, name) for name, value in node.items()}
        if hasattr(node, "to_dict") and hasattr(node, "columns"):  # a DataFrame
            return self.named_in(node.to_dict("records"), key)
        if hasattr(node, "tolist"):  # numpy's arrays and numbers
            node = node.tolist()
        if isinstance(node, float) and math.isnan(node):  # pandas' empty cell
            return None
        is_a_list = isinstance(node, Iterable) and not isinstance(node, str | bytes | set | frozenset)
        return [self.named_in(item, key) for item in node] if is_a_list else node


def _flags(options: Mapping[str, Any], functions: _Functions) -> Iterator[str]:
    for name, given in options.items():
        if name not in Options.__annotations__:
            raise Error(f"There is no option {name}. The options are {', '.join(Options.__annotations__)}.")
        flag = f"--{name.replace('_', '-')}"
        if name == "header" and isinstance(given, Mapping):
            given = [f"{key}: {value}" for key, value in given.items()]
        elif isinstance(given, Mapping) or (name == "temperature" and given is None):
            given = json.dumps(given and dict(given))
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                yield flag
            elif callable(value) and name == "target":
                yield f"{flag}={functions.name_of(value, is_a_target=True)}"
            elif not isinstance(value, str | int | float | Decimal | os.PathLike | None):
                advice = "; a function can be a target" if callable(value) else ""
                raise Error(
                    f"{name} takes text, a number or a path, and not a {type(value).__name__}{advice}."
                )
            elif value is not None and value is not False:
                yield f"{flag}={format(Decimal(str(value)), 'f') if isinstance(value, float) else value}"


def _is_in_a_transaction() -> bool:
    """Another thread has another connection, and so would not see the rows that a Django test has made."""
    database = sys.modules.get("django.db")
    if not (database and sys.modules["django.conf"].settings.configured):
        return False
    return any(each.in_atomic_block for each in database.connections.all(initialized_only=True))
