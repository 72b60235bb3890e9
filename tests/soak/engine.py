"""An engine that keeps its own account of every call.

Each answer gives the call's serial as its model's name. Sable signs that name into the receipt, so every
charge can be traced to the one call that it is for.
"""

import itertools
import random
import re
import secrets
import threading
import time
from collections import Counter, deque
from contextlib import contextmanager
from dataclasses import dataclass

from tests.engine import FakeEngine, Raw, completion, delta, events
from tests.soak import questions

PRICES = {"prompt_usd_per_mtok": "1", "completion_usd_per_mtok": "2"}
CAPACITY = 16  # calls at once; the clients want more, so processes die while they share a limited pace
FAILING_SHARE = 0.01


@dataclass(frozen=True)
class Call:
    tag: str
    number: int
    role: str
    prompt_tokens: int
    completion_tokens: int

    @property
    def cost_micro_usd(self):
        return self.prompt_tokens + 2 * self.completion_tokens


class Engine(FakeEngine):
    def __init__(self, seed):
        super().__init__(self._reply)
        self.seen = deque(maxlen=0)  # `answered` holds all that is needed, and a soak is long
        self.marker = f"marker{secrets.token_hex(8)}"  # in everything that the engine says
        self.answered = {}  # by serial
        self.refusals = Counter()  # by tag, for being full or failing
        self._seed, self._serials = seed, itertools.count()
        self._lock, self._calling_ports = threading.Lock(), []

    def calling_ports(self):
        """The caller's port, for each call that is in flight."""
        with self._lock:
            return list(self._calling_ports)

    def text_for(self, number):
        return f"{self.marker} says it = {number + 1 if questions.is_answered_right(number) else 0};"

    def _reply(self, seen):
        serial = f"call-{next(self._serials)}"
        chance = random.Random(f"{self._seed} {serial}")
        tag, number = questions.read_question(seen.prompt)
        error = {"error": {"message": self.marker}}
        if tag.startswith(questions.BROKEN) and number == questions.BROKEN_TASK:
            return Raw(error, status=400)
        if (is_full := len(self.calling_ports()) >= CAPACITY) or chance.random() < FAILING_SHARE:
            with self._lock:
                self.refusals[tag] += 1
            return Raw(error, status=429 if is_full else 503, headers={"Retry-After": 0})
        role, text = "answer", self.text_for(number)
        if seen.judge_marker:
            verdict = "PASS" if questions.pleases_the_judge(number) else "FAIL"
            role, text = "judge", f"{self.marker}.\nVERDICT {seen.judge_marker} {verdict}"
        usage = {"prompt_tokens": chance.randint(5, 20), "completion_tokens": chance.randint(5, 15)}
        self.answered[serial] = Call(tag, number, role, **usage)
        port, work_s = seen.connection.getpeername()[1], chance.uniform(0.1, 0.4)
        if seen.body.get("stream"):
            return Raw(self._stream(serial, text, usage, port, work_s), headers=events().headers)
        with self._in_flight(port):
            time.sleep(work_s)
        return completion(text, usage=usage, model=serial)

    def _stream(self, serial, text, usage, port, work_s):
        pieces = [delta(word) for word in re.findall(r"\S+\s*", text)]  # so that the marker stays whole
        chunks = [*pieces, delta(None, "stop"), {"choices": [], "usage": usage}]
        with self._in_flight(port):
            for event in events(*(chunk | {"model": serial} for chunk in chunks), b"data: [DONE]\n\n").body:
                time.sleep(work_s / len(chunks))
                yield event

    @contextmanager
    def _in_flight(self, port):
        with self._lock:
            self._calling_ports.append(port)
        try:
            yield
        finally:
            with self._lock:
                self._calling_ports.remove(port)
