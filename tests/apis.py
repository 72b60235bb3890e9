"""A chat completion as OpenAI's Responses and Anthropic's Messages would give it."""

import json


def _parts(completion):
    choice, usage = completion["choices"][0], completion["usage"]
    details = usage.get("prompt_tokens_details", {}) | usage.get("completion_tokens_details", {})
    counts = {name: details.get(f"{name}_tokens", 0) for name in ("cached", "cache_write", "reasoning")}
    counts |= {"prompt": usage["prompt_tokens"], "completion": usage["completion_tokens"]}
    return choice["message"], choice["finish_reason"], counts


def said(text, phase="final_answer"):
    part = {"type": "output_text", "text": text, "annotations": []}
    fields = {"id": "msg_1", "role": "assistant", "status": "completed", "phase": phase}
    return {"type": "message", **fields, "content": [part]}


def as_response(completion):
    message, reason, counts = _parts(completion)
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    output = [thought] if counts["reasoning"] else []
    if message["content"]:
        output.append(said(message["content"]))
    if message.get("refusal"):
        output.append(said("") | {"content": [{"type": "refusal", "refusal": message["refusal"]}]})
    for call in message.get("tool_calls", ()):
        output.append({"type": "function_call", "id": "fc_1", "call_id": call["id"], **call["function"]})
    cut_by = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reason)
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": completion["model"],
        "status": "incomplete" if cut_by else "completed",
        "error": None,
        "incomplete_details": cut_by and {"reason": cut_by},
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": counts["prompt"],
            "input_tokens_details": {f"{name}_tokens": counts[name] for name in ("cached", "cache_write")},
            "output_tokens": counts["completion"],
            "output_tokens_details": {"reasoning_tokens": counts["reasoning"]},
            "total_tokens": counts["prompt"] + counts["completion"],
        },
    }


def as_message(completion):
    message, reason, counts = _parts(completion)
    content = [{"type": "thinking", "thinking": "Let me see", "signature": "sig"}] * bool(counts["reasoning"])
    if message["content"]:
        content.append({"type": "text", "text": message["content"]})
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        content.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    reasons = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": completion["model"],
        "content": content,
        "stop_reason": "refusal" if message.get("refusal") else reasons.get(reason, "refusal"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": counts["prompt"] - counts["cached"] - counts["cache_write"],
            "cache_read_input_tokens": counts["cached"],
            "cache_creation_input_tokens": counts["cache_write"],
            "output_tokens": counts["completion"],
            "output_tokens_details": {"thinking_tokens": counts["reasoning"]},
        },
    }
