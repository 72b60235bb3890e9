"""One attempt at one endpoint. Only the gateway may call this, since nothing here is metered."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings

from catalogue.files import EMBEDDED
from catalogue.pricing import Usage
from catalogue.targets import Endpoint
from catalogue.upstream import embedded, replies, transport
from catalogue.upstream.failures import classify, error_in
from catalogue.upstream.messages import (
    CUT_OFF,
    ChatRequest,
    Completion,
    Interrupted,
    OnDelta,
    UpstreamError,
    text_of,
)
from sable.canonical import compact_json
from sable.errors import CallFailed, ErrorClass


def complete(
    endpoint: Endpoint, request: ChatRequest, deadline: float, on_delta: OnDelta | None
) -> Completion:
    """Streams if `on_delta` is given. `deadline` is on the monotonic clock. Raises UpstreamError."""
    if endpoint.base_url == EMBEDDED:
        return _complete_embedded(endpoint, request, deadline, on_delta)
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


def _complete_embedded(
    endpoint: Endpoint, request: ChatRequest, deadline: float, on_delta: OnDelta | None
) -> Completion:
    options, served_model = request.options, replies.served_name(endpoint.upstream_model)
    if options.get("tools") or options.get("response_format", {}).get("type", "text") != "text":
        message = "The embedded models take neither tools nor a response_format. Use another model."
        raise UpstreamError(ErrorClass.UPSTREAM_REJECTED, message=message)
    messages = [(item["role"].replace("developer", "system"), text_of(item)) for item in request.messages]
    stop, streamed_bytes = options.get("stop", ()), 0

    def pass_on(text: str) -> None:
        nonlocal streamed_bytes
        if on_delta:
            streamed_bytes += len(text.encode())
            on_delta({"delta": {"content": text}})

    try:
        generation = embedded.generate(
            endpoint.upstream_model,
            settings.SABLE_MODEL_DIR,
            messages,
            max_tokens=request.max_tokens,
            temperature=options.get("temperature", 0),
            top_p=options.get("top_p", 1),
            stop=[stop] if isinstance(stop, str) else stop,
            deadline=deadline,
            on_text=pass_on,
        )
    except CallFailed as error:
        if not streamed_bytes:
            raise UpstreamError(error.error_class) from None
        # Only the deadline ends an answer that has begun. The caller has that text, so it is charged.
        sent_bytes = sum(len(text.encode()) for _, text in messages)
        return Completion(
            "", replies.estimate(sent_bytes, streamed_bytes, request.max_tokens), CUT_OFF, served_model
        )
    usage = Usage(generation.prompt_tokens, generation.completion_tokens)
    choice = {"message": {"role": "assistant", "content": generation.text}, "logprobs": None}
    return Completion(generation.text, usage, generation.finish_reason, served_model, choice)
