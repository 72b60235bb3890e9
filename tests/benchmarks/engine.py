"""An OpenAI-compatible engine that costs as little as it can: `python -m tests.benchmarks.engine PORT`.

`POST /DELAY_MS/v1/chat/completions` answers after that delay. `GET /tally` says what the engine has seen
since it was last asked.
"""

import asyncio
import json
import re
import sys
import time

from tests.benchmarks import workload

_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


class Tally:
    def __init__(self):
        self.calls = self.answers = self.most_in_flight = 0
        self.first_call = self.last_answer = 0.0

    def call(self):
        self.first_call = self.first_call or time.monotonic()
        self.calls += 1
        self.most_in_flight = max(self.most_in_flight, self.calls - self.answers)

    def answer(self):
        self.answers += 1
        self.last_answer = time.monotonic()

    def take(self):
        seen = {"calls": self.calls, "most_in_flight": self.most_in_flight}
        seen["span_s"] = self.last_answer - self.first_call
        self.__init__()
        return seen


class Connection(asyncio.Protocol):
    def __init__(self, tally):
        self._tally, self._received = tally, b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._received += data
        head, blank_line, body = self._received.partition(b"\r\n\r\n")
        length = _CONTENT_LENGTH.search(head)
        if blank_line and len(body) >= (int(length[1]) if length else 0):
            self._received = b""  # no client here sends a request before it has the last one's answer
            self._serve(head.split()[1].decode(), body)

    def _serve(self, path, body):
        if not path.endswith("/chat/completions"):
            self._send(self._tally.take() if path == "/tally" else {})
            return
        self._tally.call()
        if delay_ms := int(path.split("/")[1]):
            asyncio.get_running_loop().call_later(delay_ms / 1000, self._answer, body)
        else:
            self._answer(body)

    def _answer(self, body):
        self._send(_completion(json.loads(body)))
        self._tally.answer()

    def _send(self, document):
        body = json.dumps(document).encode()
        self._transport.write(_HEAD % len(body) + body)


def _completion(request):
    question = request["messages"][-1]["content"]
    if "tools" in request:
        message = {"role": "assistant", "content": None, "tool_calls": [workload.tool_call(question)]}
    else:
        message = {"role": "assistant", "content": workload.answer(question)}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 18, "completion_tokens": 6, "total_tokens": 24},
    }


async def _listen(port):
    tally = Tally()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(tally), "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_listen(int(sys.argv[1])))
