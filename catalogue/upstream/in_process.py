"""One attempt at the embedded engine, in the terms of an HTTP one."""

from django.conf import settings

from catalogue.pricing import Usage
from catalogue.targets import Endpoint
from catalogue.upstream import embedded, replies
from catalogue.upstream.messages import CUT_OFF, ChatRequest, Completion, OnDelta, UpstreamError, text_of
from sable.errors import CallFailed, ErrorClass


def complete(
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
