"""POST /v1/chat/completions, in OpenAI's protocol."""

import logging
import queue
import time
from collections.abc import Iterator
from typing import Any

from django.db import connection
from rest_framework.request import Request
from typing_extensions import TypedDict

from catalogue.pricing import Usage, chat_bound
from catalogue.upstream.messages import CUT_OFF, Completion
from receipts.api.chat_request import ChatBody, ChatParameters, read_chat_body
from receipts.formats import Payer
from receipts.gateway.calls import Billing, Call
from receipts.gateway.single import admit_one, finish_one
from receipts.models import Receipt
from sable.api.answers import Answer, EventStream
from sable.api.json_types import Count
from sable.api.views import AccountView
from sable.canonical import compact_json
from sable.errors import CallFailed, ErrorClass, SableError
from sable.pages.refusals import error_document
from sable.web.rooms import Place
from sable.web.visits import visit_of

logger = logging.getLogger(__name__)

_CUT_OFF_MESSAGE = "The answer reached the time or size limit of a call. The part that was sent is charged."
_Event = dict[str, Any] | tuple[Completion, Receipt] | SableError


class ChatHeading(TypedDict):
    id: str
    object: str
    created: Count
    model: str


class ChatChoice(TypedDict):
    index: Count
    message: dict[str, Any]
    logprobs: Any
    finish_reason: str


class PromptDetails(TypedDict):
    cached_tokens: Count
    cache_write_tokens: Count


class CompletionDetails(TypedDict):
    reasoning_tokens: Count


class ChatUsage(TypedDict):
    prompt_tokens: Count
    completion_tokens: Count
    total_tokens: Count
    prompt_tokens_details: PromptDetails
    completion_tokens_details: CompletionDetails


class ChatCompletion(ChatHeading):
    choices: list[ChatChoice]
    usage: ChatUsage


class ChatCompletions(AccountView):
    body = ChatParameters

    def post(self, request: Request) -> Answer[ChatCompletion] | EventStream:
        """One metered, receipted call. The receipt is in the headers, or on a stream's last chunk."""
        body_bytes = len(request.body)
        body = read_chat_body(request.data, body_bytes)
        max_tokens = body.request.max_tokens
        held_micro_usd = body.target.price.cost_micro_usd(chat_bound(body_bytes, max_tokens))
        call = Call(
            Billing(body.target, self.account.pk, Payer.CREDITS),
            held_micro_usd,
            max_tokens,
            body.request.texts,
        )
        with visit_of(request).about_to_wait(self.account.pk, [body.target.endpoints[0].engine]) as place:
            admit_one(call, self.token)
        response = _streamed(call, body, place) if body.stream else _whole(call, body)
        response["x-request-id"] = call.request_id
        return response


def _whole(call: Call, body: ChatBody) -> Answer[ChatCompletion]:
    completion, receipt = finish_one(call, body.request)
    choice: ChatChoice = {
        "index": 0,
        "message": completion.choice["message"],
        "logprobs": completion.choice["logprobs"],
        "finish_reason": completion.finish_reason,
    }
    document: ChatCompletion = {
        **_heading(call, "chat.completion"),
        "choices": [choice],
        "usage": _usage(completion.usage),
    }
    headers = {"x-sable-receipt": receipt.envelope["receipt"], "x-sable-receipt-sig": receipt.signature}
    return Answer(document, headers=headers)


def _streamed(call: Call, body: ChatBody, place: Place) -> EventStream:
    # The call has a thread of its own, so it is metered and receipted whether or not the client stays.
    events: queue.SimpleQueue[_Event] = queue.SimpleQueue()
    place.start_thread(lambda: _produce(call, body, events))
    first = events.get()
    if isinstance(first, SableError):
        raise first  # nothing has been sent, so it can still have its own status
    chunks = _chunks(first, events, dict(_heading(call, "chat.completion.chunk")), body.include_usage)
    lines = (f"data: {chunk}\n\n".encode() for chunk in chunks)
    return EventStream(lines, headers={"X-Accel-Buffering": "no"})


def _produce(call: Call, body: ChatBody, events: "queue.SimpleQueue[_Event]") -> None:
    try:
        events.put(finish_one(call, body.request, events.put))
    except SableError as error:
        events.put(error)
    except Exception:
        logger.exception("A streamed call stopped on an error")
        events.put(SableError("server_error", "Something went wrong on the server.", status=500))
    finally:
        connection.close()


def _chunks(
    event: _Event, events: "queue.SimpleQueue[_Event]", heading: dict[str, Any], include_usage: bool
) -> Iterator[str]:
    role = {"role": "assistant"}  # said once, as OpenAI does
    while isinstance(event, dict):
        delta = role | {name: value for name, value in event["delta"].items() if name != "role"}
        yield compact_json(
            heading | {"choices": [{"index": 0, **event, "delta": delta, "finish_reason": None}]}
        )
        role, event = {}, events.get()
    if isinstance(event, SableError):
        yield compact_json(error_document(event))
        return
    completion, receipt = event
    if completion.finish_reason == CUT_OFF:
        error = CallFailed(ErrorClass.UPSTREAM_UNAVAILABLE, _CUT_OFF_MESSAGE)
        yield compact_json({**error_document(error), "sable_receipt": receipt.envelope})
        return
    last = heading | {"choices": [{"index": 0, "delta": role, "finish_reason": completion.finish_reason}]}
    if include_usage:
        yield compact_json(last)
        last = heading | {"choices": [], "usage": _usage(completion.usage)}
    yield compact_json(last | {"sable_receipt": receipt.envelope})
    yield "[DONE]"


def _heading(call: Call, kind: str) -> ChatHeading:
    return {
        "id": call.request_id,
        "object": kind,
        "created": int(time.time()),
        "model": call.billing.target.model,
    }


def _usage(usage: Usage) -> ChatUsage:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
