"""Replies in the shapes that real providers give. Errors quote ECHO, as theirs quote prompts and keys."""

from tests.engine import Raw, add_up, completion

ECHO = "only-the-provider-says-this"


def error(status, message="Refused", **fields):
    return Raw({"error": {"message": f"{message}: {ECHO}", **fields}}, status)


def gemini_error(status, word, message, *details):
    fields = {"code": status, "message": f"{message} {ECHO}", "status": word, "details": list(details)}
    return Raw([{"error": fields}], status)


def gemini_busy(delay):
    return gemini_error(429, "RESOURCE_EXHAUSTED", "You exceeded your quota.", {"retryDelay": delay})


REFUSALS = {
    "azure": error(400, code="content_filter", param="prompt"),
    "openai": error(400, "Invalid prompt", type="invalid_request_error", code="invalid_prompt"),
    "openrouter": error(403, code=403, metadata={"reasons": ["violence"], "flagged_input": ECHO}),
    "gemini": {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]},
}
NO_ROOM = error(
    400,
    "Could not finish the message because max_tokens or model output limit was reached",
    type="invalid_request_error",
)
ALL_REASONING = completion("", finish_reason="length", reasoning_content="Let me see")

# Tasks that the reply below leaves unanswered: four filtered, then two truncated. Even an empty answer
# would meet their assertion.
_UNANSWERED = REFUSALS | {"no room": NO_ROOM, "all reasoning": ALL_REASONING}
UNANSWERED_TASKS = [
    {"prompt": name, "assertions": [{"type": "not_contains", "value": "sorry"}]} for name in _UNANSWERED
]


def refusing(seen):
    return _UNANSWERED.get(seen.prompt) or add_up(seen)


def small_context(tokens, words):
    """An engine that counts a token for each character, and refuses a limit that does not fit."""

    def reply(seen):
        prompt, limit = len(seen.prompt), seen.body.get("max_tokens", 0)
        if prompt + limit > tokens:
            return error(400, words.format(most=tokens, prompt=prompt, limit=limit, total=prompt + limit))
        return add_up(seen)

    return reply
