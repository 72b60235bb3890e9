"""The tasks that every tool is given, and what the engine answers."""

import json

IN_FLIGHT = 32
MANY_IN_FLIGHT = 256
MODEL = "adder"


def models(count):
    return [f"{MODEL}-{number}" for number in range(count)]


def prompt(number):
    return f"What is {number} + 1? Answer in one sentence."


def answer(question):
    """Every tenth is wrong, so a tool that skipped its assertions would get the wrong score."""
    number = int(question.split()[2])
    return "I cannot say." if number % 10 == 9 else f"The answer is {number + 1}."


def passes_among(count):
    return count - count // 10


def assertions(number):
    # Each task has a pattern of its own, so no tool gains from keeping one compiled.
    return [
        {"type": "contains", "value": str(number + 1)},
        {"type": "regex", "value": rf"is {number + 1}\.$"},
    ]


def suite(slug, count, roster=(MODEL,)):
    tasks = [{"prompt": prompt(number), "assertions": assertions(number)} for number in range(count)]
    return {"slug": slug, "name": slug, "roster": list(roster), "max_tokens": 256, "tasks": tasks}


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Works out the {name} of two whole numbers, and shows it to the customer.",
            "parameters": {
                "type": "object",
                "properties": {"left": {"type": "integer"}, "right": {"type": "integer"}},
                "required": ["left", "right"],
            },
        },
    }
    for name in ("sum", "difference", "product")
]


def tool_call(question):
    """As `answer`, for a request with tools."""
    number = int(question.split()[2])
    arguments = json.dumps({"left": number, "right": 2 if number % 10 == 9 else 1})
    return {"id": "call_1", "type": "function", "function": {"name": "sum", "arguments": arguments}}


def conversation_suite(slug, count):
    earlier = [{"role": "user", "content": "Can you add?"}, {"role": "assistant", "content": "Yes. Ask me."}]

    def task(number):
        # Each task has a schema of its own, as it has in a real suite: the same shape, with other values.
        arguments = {"left": {"const": number}, "right": {"type": "integer", "maximum": 1}}
        call = {"name": "sum", "arguments": {"properties": arguments, "required": list(arguments)}}
        messages = [*earlier, *earlier, {"role": "user", "content": prompt(number)}]
        return {"messages": messages, "assertions": [{"type": "tool_call", "value": call}]}

    return suite(slug, 0) | {"tools": TOOLS, "tasks": list(map(task, range(count)))}


def row(number):
    """With the fields and about the size of one of MMLU-Pro's."""
    return {
        "question_id": number,
        "question": prompt(number) * 6,
        "options": [f"It is {number + step}, or so it would seem at first sight." for step in range(10)],
        "answer": "B",
        "answer_index": 1,
        "category": f"subject {number % 14}",
    }


def chat_body(number):
    return {"model": MODEL, "messages": [{"role": "user", "content": prompt(number)}], "max_tokens": 256}
