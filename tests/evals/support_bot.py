"""A suite with a conversation, a tool call and a JSON answer, and a model's replies to it."""

from tests.engine import completion

ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
REFUND = {
    "type": "function",
    "function": {"name": "refund", "description": "Refunds an order.", "parameters": ORDER},
}
LOOKUP = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"name": "Ada"}'}}
TURNS = [
    {"role": "user", "content": "My kettle arrived broken."},
    {"role": "assistant", "content": None, "tool_calls": [LOOKUP]},
    {"role": "tool", "content": "Order 12", "tool_call_id": "c1"},
    {"role": "user", "content": "Refund it."},
]
REFUNDS_12 = {"name": "refund", "arguments": {"properties": {"order": {"const": 12}}, "required": ["order"]}}
REFUND_CASE = {
    "id": "refund-1",
    "tags": ["billing", "tools"],
    "messages": TURNS,
    "tools": [REFUND],
    "assertions": [{"type": "tool_call", "value": REFUNDS_12}],
}
STATUS_CASE = {
    "id": "status-1",
    "tags": ["billing"],
    "input": "Where is my parcel?",
    "response_format": {"type": "json_object"},
    "assertions": [{"type": "json_schema", "value": {"type": "object", "required": ["status"]}}],
}


def refunding(*orders):
    """Calls `refund` with each of `orders` in turn, and then with 12."""
    waiting = list(orders)

    def reply(seen):
        if seen.judge_marker:
            return f"It is <i>polite</i>.\nVERDICT {seen.judge_marker} PASS"
        if "Refund" not in seen.prompt:
            return '{"status": "sent"}'
        function = {"name": "refund", "arguments": f'{{"order": {waiting.pop(0) if waiting else 12}}}'}
        calls = [{"id": "c2", "type": "function", "function": function}]
        return completion(None, finish_reason="tool_calls", tool_calls=calls)

    return reply
