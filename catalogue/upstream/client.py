"""One attempt at one endpoint. Only the gateway may call this, since nothing here is metered."""

from collections.abc import Iterator
from typing import Any

from catalogue.files import EMBEDDED
from catalogue.targets import Endpoint
from catalogue.upstream import in_process, replies, transport
from catalogue.upstream.failures import classify, error_in
from catalogue.upstream.messages import ChatRequest, Completion, Interrupted, OnDelta, UpstreamError
from sable.canonical import compact_json
from sable.errors import ErrorClass


def complete(
    endpoint: Endpoint, request: ChatRequest, deadline: float, on_delta: OnDelta | None
) -> Completion:
    """Streams if `on_delta` is given. `deadline` is on the monotonic clock. Raises UpstreamError."""
    if endpoint.base_url == EMBEDDED:
        return in_process.complete(endpoint, request, deadline, on_delta)
    parameters = _body(endpoint, request, stream=on_delta is not None)
    body = compact_json(parameters).encode()
    sizes = {"sent_bytes": len(body), "max_tokens": request.max_tokens}
    with transport.post(
        f"{endpoint.base_url}/chat/completions", _headers(endpoint), body, deadline
    ) as response:
        pieces = transport.pieces(response)
        if response.status != 200:
            raise classify(response.status, _error(pieces), response.headers, parameters)
        if on_delta and "json" not in response.headers.get("content-type", ""):
            completion = replies.read_stream(pieces, on_delta, **sizes)
            transport.drain(pieces)
            return completion
        completion = replies.read_reply(b"".join(pieces), **sizes)
    if on_delta:
        on_delta(
            {"delta": _as_delta(completion.choice["message"]), "logprobs": completion.choice["logprobs"]}
        )
    return completion


def _error(pieces: Iterator[bytes]) -> Any:
    try:
        return error_in(replies.parse_document(b"".join(pieces)))
    except Interrupted:
        return None  # the status and headers have said enough


def _headers(endpoint: Endpoint) -> dict[str, str]:
    key = endpoint.api_key
    if key is None or not (key.isascii() and key.isprintable()):
        raise UpstreamError(ErrorClass.UPSTREAM_AUTH)
    headers = {"Content-Type": "application/json", "User-Agent": "sable"}
    return headers | {"Authorization": f"Bearer {key}"} if key else headers


def _body(endpoint: Endpoint, request: ChatRequest, *, stream: bool) -> dict[str, Any]:
    body = {
        "model": endpoint.upstream_model,
        "messages": request.messages,
        endpoint.limit_field: request.max_tokens,
        **request.options,
    }
    return body | {"stream": True} if stream else body


def _as_delta(message: dict[str, Any]) -> dict[str, Any]:
    """For an engine that was asked to stream and answered whole."""
    calls = [{"index": index, **call} for index, call in enumerate(message.get("tool_calls") or [])]
    return message | {"tool_calls": calls} if calls else message
