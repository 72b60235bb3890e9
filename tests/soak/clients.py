"""The people who use the site without pause, and their own record of what they asked for and were told."""

import itertools
import json
import random
from collections import Counter
from dataclasses import dataclass, field

import requests
from urllib3.exceptions import NewConnectionError

from tests.soak import questions
from tests.soak.site import CHALLENGE, MODELS, PUBLIC_SUITES

KINDS = (
    *("queued eval", "queued eval", "queued eval", "waited eval", "streamed eval", "cancelled eval"),
    *("broken eval", "challenge entry", "challenge entry", "whole chat", "streamed chat"),
)
POLL_S = 0.5
ANSWER_WITHIN_S = 120
_ASYNC = {"prefer": "respond-async"}


@dataclass
class Order:
    """One piece of work. It is noted before it is sent, since a request can land and its answer be lost."""

    kind: str
    account: str
    total: int = 1
    judged: bool = False
    id: str | None = None  # of the run or the chat call, once the site has given it
    told: object = None  # the closed run's score or failure, or a whole chat answer


@dataclass
class Diary:
    orders: dict = field(default_factory=dict)  # by tag
    setbacks: Counter = field(default_factory=Counter)
    surprises: list = field(default_factory=list)


class Setback(Exception):
    """What a client has to expect while processes die."""


class Client:
    def __init__(self, site, diary, stopping, *, seed, number, kind, account):
        self._site, self._diary, self._stopping = site, diary, stopping
        self._chance, self._number, self._kind, self._account = (
            random.Random(f"{seed} {number}"),
            number,
            kind,
            account,
        )
        self._urls = itertools.cycle(site.urls)

    def work(self):
        act = {"eval": self._run_eval, "entry": self._enter, "chat": self._chat}[self._kind.split()[1]]
        for serial in itertools.count():
            if self._stopping.is_set():
                return
            tag = f"{self._kind.split()[0]}-{self._number}-{serial}"
            order = self._diary.orders[tag] = Order(self._kind, self._account)
            self._attempt(act, tag, order)

    def _attempt(self, act, *arguments):
        try:
            return act(*arguments)
        except requests.ReadTimeout:
            self._diary.surprises.append(f"{self._kind}: no answer in {ANSWER_WITHIN_S} s")
        except requests.RequestException:
            self._diary.setbacks["connection lost"] += 1
        except Setback as setback:
            self._diary.setbacks[str(setback)] += 1
        self._stopping.wait(POLL_S)
        return None

    def _send(self, method, path, document=None, headers=(), **options):
        headers = {"authorization": f"Bearer {self._site.tokens[self._account]}", **dict(headers)}
        options |= {"json": document, "headers": headers, "timeout": ANSWER_WITHIN_S}
        try:
            response = requests.request(method, next(self._urls) + path, **options)
        except requests.ConnectionError as error:
            # As a load balancer does, try the other web server, but only if nothing was sent.
            if not isinstance(getattr(error.args[0], "reason", None), NewConnectionError):
                raise
            response = requests.request(method, next(self._urls) + path, **options)
        if not response.ok:
            self._refused(response.json()["error"]["code"], f"{method} {path}")
        return response

    def _refused(self, code, request):
        # A server error is in the log too, where it has to be explained by a restart of the database.
        expected = {
            "run_in_progress",
            "upstream_unavailable",
            *(["server_error"] if self._site.postgresql else []),
        }
        if code not in expected:
            self._diary.surprises.append(f"{request} was refused with {code}")
        raise Setback(code)

    def _run_eval(self, tag, order):
        order.total, order.judged = self._chance.randint(8, 24), self._chance.random() < 0.4
        cases, model = questions.tasks(tag, order.total, judged=order.judged), self._chance.choice(MODELS)
        saved = self._send("POST", "/v1/evals", {"name": tag, "model": model, "cases": cases}).json()
        suite = f"/v1/evals/{saved['id']}"
        if order.kind == "waited eval":
            run = self._send("POST", f"{suite}/run", {"include_output": True}).json()
        elif order.kind == "streamed eval":
            run = self._stream_run(suite, order)
        else:
            run = self._send("POST", f"{suite}/run", {}, _ASYNC).json()
        order.id = run["run_id"]
        if order.kind == "cancelled eval":
            self._stopping.wait(self._chance.uniform(0, 1))
            self._send("POST", f"{suite}/runs/{order.id}/cancel")
        self._follow(f"{suite}/runs/{order.id}", order, run)

    def _stream_run(self, suite, order):
        headers = {"accept": "application/x-ndjson"}
        with self._send("POST", f"{suite}/run", {"include_output": True}, headers, stream=True) as response:
            order.id = response.headers["x-sable-run-id"]
            last = json.loads(list(response.iter_lines())[-1])
        if "error" in last:
            self._refused(last["error"]["code"], order.id)
        return last

    def _enter(self, tag, order):
        order.total, order.judged = PUBLIC_SUITES[CHALLENGE], True
        path = f"/v1/arena/challenges/{CHALLENGE}"
        choice = {"model": self._chance.choice(MODELS), "payer": "credits", "skill": tag}
        quote = self._send("POST", f"{path}/quote", choice).json()
        seen = {"contract_sha256": quote["contract_sha256"], "quoted_log_size": quote["log_size"]}
        # Sent again if its answer is lost, which must not open a second run.
        started = self._attempt(self._send, "POST", f"{path}/runs", choice | seen)
        order.id = (started or self._send("POST", f"{path}/runs", choice | seen)).json()["run_id"]
        self._follow(f"/v1/arena/runs/{order.id}", order)

    def _follow(self, path, order, run=None):
        while not (run and run["status"] in ("completed", "failed")):
            if self._stopping.wait(POLL_S):
                return
            run = self._attempt(lambda: self._send("GET", path).json())
        order.told = run["error_class"] or run["passed"]

    def _chat(self, tag, order):
        stream = order.kind == "streamed chat"
        messages = [{"role": "user", "content": questions.question(tag, 0)}]
        body = {
            "model": self._chance.choice(MODELS),
            "messages": messages,
            "max_tokens": 50,
            "stream": stream,
        }
        response = self._send("POST", "/v1/chat/completions", body)
        order.id = response.headers["x-request-id"]
        if not stream:
            order.told = response.json()["choices"][0]["message"]["content"]
            return
        *chunks, last = (line.removeprefix("data: ") for line in response.text.splitlines() if line)
        if last != "[DONE]":
            self._refused(json.loads(last)["error"]["code"], order.id)
        order.told = "".join(json.loads(chunk)["choices"][0]["delta"].get("content", "") for chunk in chunks)
