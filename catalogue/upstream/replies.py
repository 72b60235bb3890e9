"""Reads an OpenAI-style reply, whole or streamed, into a Completion."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from catalogue.pricing import Usage, typical_tokens
from catalogue.upstream.failures import classify, error_in
from catalogue.upstream.messages import (
    CUT_OFF,
    Completion,
    Interrupted,
    NoEngine,
    OnDelta,
    Unanswered,
    UpstreamError,
    text_of,
)
from sable.canonical import compact_json

MAX_COUNT = 10**9
_FINISH_REASONS = ("stop", "length", "tool_calls", "function_call", "content_filter")
_OTHER_SPELLINGS = {"eos": "stop", "model_length": "length"}  # Together's and Mistral's
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._:@+= -]")
# What a reply of the wrong shape raises as it is read.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
# Numbers that JSON cannot spell again (a log probability of -Infinity, or of -1e999) become null.
_decode = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda text: n if math.isfinite(n := float(text)) else None
).decode


def parse_document(raw: bytes) -> Any:
    """None if `raw` is not JSON. Lone surrogates are replaced here, since nothing later could encode them."""
    text = raw.decode("utf-8-sig", errors="replace")
    try:
        document = _decode(text)
        if _SURROGATE_ESCAPE.search(text):
            return json.loads(_SURROGATE.sub("\ufffd", compact_json(document)))
    except (ValueError, RecursionError):
        return None
    return document


def read_reply(raw: bytes, as_chat: Callable[[Any], Any], *, sent_bytes: int, max_tokens: int) -> Completion:
    document = parse_document(raw)
    try:
        document = document if error_in(document) else as_chat(document)
        _raise_any_error(document)
        choice = document["choices"][0]
        message = _message(choice)
        finish_reason, usage = _finish_reason(choice.get("finish_reason")), _usage(document.get("usage"))
        has_written = "content" in (choice.get("message") or {}) or (usage and usage.completion_tokens)
        return Completion(
            text=text_of(message),
            usage=usage or estimate(sent_bytes, _output_bytes(message), max_tokens),
            finish_reason=finish_reason,
            served_model=served_name(document.get("model")),
            choice={"message": message, "logprobs": choice.get("logprobs")},
            is_refusal=finish_reason == "content_filter" and not has_written,
        )
    except MALFORMED:
        raise (NoEngine() if document is None else UpstreamError()) from None


def read_stream(
    pieces: Iterable[bytes], on_delta: OnDelta, *, sent_bytes: int, max_tokens: int
) -> Completion:
    stream = _Stream(on_delta)
    try:
        for data in _events(pieces):
            if data == b"[DONE]":
                stream.finish_reason = stream.finish_reason or ("stop" if stream.output_bytes else None)
                break
            stream.take(parse_document(data))
    except Interrupted as error:
        # The caller already has this text, so it is charged. Otherwise any overlong answer would be free.
        if error.at_our_limit and stream.output_bytes and not stream.finish_reason:
            stream.finish_reason, stream.usage = CUT_OFF, None
        elif error.timed_out and not stream.finish_reason:
            raise
    except MALFORMED:
        raise UpstreamError() from None
    if stream.finish_reason is None:
        raise UpstreamError()  # the engine broke off
    usage = stream.usage or estimate(sent_bytes, stream.output_bytes, max_tokens)
    return Completion("", usage, stream.finish_reason, served_name(stream.model))


@dataclass(slots=True, repr=False)
class _Stream:
    """What a stream has said so far. Its text is passed on and only counted."""

    on_delta: OnDelta
    usage: Usage | None = None
    model: Any = None
    finish_reason: str | None = None
    output_bytes: int = 0
    tool_calls: int = 0

    def take(self, chunk: Any) -> None:
        _raise_any_error(chunk)
        self.usage, self.model = _usage(chunk.get("usage")) or self.usage, chunk.get("model") or self.model
        for choice in (chunk.get("choices") or [])[:1]:
            if reason := choice.get("finish_reason"):
                self.finish_reason = _finish_reason(reason)
            if delta := choice.get("delta"):
                self.output_bytes += _output_bytes(delta)
                for call in delta.get("tool_calls") or []:
                    # OpenAI's clients join a call's fragments by index, which some engines leave out.
                    self.tool_calls += bool(call.get("id"))
                    call.setdefault("index", max(0, self.tool_calls - 1))
                self.on_delta({"delta": delta, "logprobs": choice.get("logprobs")})


def served_name(model: Any) -> str:
    """llama.cpp reports a file's path, and the rest of that is nobody's business."""
    last_segment = re.split(r"[/\\]", model)[-1] if isinstance(model, str) else ""
    return _NOT_IN_A_NAME.sub("_", last_segment[:100])


def _events(pieces: Iterable[bytes]) -> Iterator[bytes]:
    data: list[bytes] = []
    for line in _lines(pieces):
        if line.startswith(b"data:"):
            if not (payload := line[5:].strip()).startswith(b":"):  # a proxy may wrap a keep-alive as data
                data.append(payload)
        elif line.startswith(b"error:"):  # llama.cpp's own way to fail in a stream
            yield b'{"error":' + line[6:] + b"}"
        elif not line:
            if any(data):
                yield b"\n".join(data)
            data = []
    if any(data):
        yield b"\n".join(data)


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Splits bytes, not text: as text, U+2028 inside an answer would end a line too."""
    unfinished: list[bytes] = []
    after_cr = False
    for piece in pieces:
        for part in (piece.removeprefix(b"\n") if after_cr else piece).splitlines(keepends=True):
            unfinished.append(part)
            if part.endswith((b"\n", b"\r")):
                yield b"".join(unfinished).rstrip(b"\r\n")
                unfinished = []
        after_cr = piece.endswith(b"\r")
    yield b"".join(unfinished)


def _raise_any_error(document: Any) -> None:
    error = error_in(document)
    choice = {} if error else (document.get("choices") or [{}])[0]
    if error or choice.get("error") or choice.get("finish_reason") in _BROKEN_OFF:
        raise classify(200, error or choice.get("error"), {})


def _message(choice: dict[str, Any]) -> dict[str, Any]:
    """An empty choice is an answer only if it says why it is empty."""
    message = choice.get("message")
    if "malformed_function_call" in str(choice.get("finish_reason")).lower():
        return {"role": "assistant", "content": None}  # Gemini drops the call, and the rest is no answer
    if not message and (reason := choice.get("finish_reason")) not in ("length", "content_filter"):
        raise Unanswered("content_filter") if _finish_reason(reason) == "content_filter" else UpstreamError()
    if not all(isinstance(call, dict) for call in (message or {}).get("tool_calls") or []):
        raise UpstreamError()
    return {"role": "assistant", "content": None, **(message or {})}


def _finish_reason(reason: Any) -> str:
    # A closed set, because this is signed and stored, and an engine could put any text here.
    if isinstance(reason, str) and reason.startswith("content_filter"):  # Gemini adds the cause
        return "content_filter"
    reason = _OTHER_SPELLINGS.get(str(reason), reason)
    return str(reason) if reason in _FINISH_REASONS else "other" if reason else "stop"


def _count(value: Any) -> int | None:
    is_whole = type(value) in (int, float) and 0 <= value <= MAX_COUNT and value == int(value)
    return int(value) if is_whole else None


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    prompt, completion, total = (
        _count(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total")
    )
    if not prompt or (completion is None and total is None):
        return None  # no real prompt has zero tokens, so zeros mean that the engine did not count
    # Gemini and Grok bill reasoning tokens that appear in the total alone.
    output = max(completion or 0, (total or 0) - prompt)
    unlisted = 0 if completion is None else output - completion
    cached = min(_detail(usage, "prompt", "cached"), prompt)
    written = min(_detail(usage, "prompt", "cache_write"), prompt - cached)
    reasoning = min(_detail(usage, "completion", "reasoning") or unlisted, output)
    return Usage(prompt, output, cached, cache_write_tokens=written, reasoning_tokens=reasoning)


def _detail(usage: dict[str, Any], whole: str, part: str) -> int:
    details = usage.get(f"{whole}_tokens_details")
    return (_count(details.get(f"{part}_tokens")) if isinstance(details, dict) else None) or 0


def _output_bytes(message: dict[str, Any]) -> int:
    parts = (value for name, value in message.items() if value and name != "role")
    return sum(len((part if isinstance(part, str) else compact_json(part)).encode()) for part in parts)


def estimate(sent_bytes: int, output_bytes: int, max_tokens: int) -> Usage:
    completion_tokens = min(max(1, typical_tokens(output_bytes)), max_tokens)
    return Usage(typical_tokens(sent_bytes), completion_tokens, estimated=True)
