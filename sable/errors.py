"""Expected refusals. Each has a fixed code, and is rendered in one place for HTTP and one for commands."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import ceil


class ErrorClass(StrEnum):
    """Why a call or a run failed. Upstream text can echo a prompt, so only these words leave the call."""

    UPSTREAM_UNAVAILABLE = "upstream_unavailable"
    UPSTREAM_REJECTED = "upstream_rejected"
    UPSTREAM_AUTH = "upstream_auth"
    UPSTREAM_QUOTA = "upstream_quota"
    INSUFFICIENT_CREDIT = "insufficient_credit"
    CAP_EXCEEDED = "cap_exceeded"
    GUARDRAIL_BLOCK = "guardrail_block"
    CONTEXT_EXCEEDED = "context_exceeded"
    JUDGE_ERROR = "judge_error"
    TOKEN_LIMIT = "token_limit"
    CODE_ERROR = "code_error"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    ErrorClass.UPSTREAM_UNAVAILABLE: "no answer from the provider",
    ErrorClass.UPSTREAM_REJECTED: "request refused",
    ErrorClass.UPSTREAM_AUTH: "key missing or refused",
    ErrorClass.UPSTREAM_QUOTA: "key out of quota",
    ErrorClass.INSUFFICIENT_CREDIT: "too little credit",
    ErrorClass.CAP_EXCEEDED: "spending limit reached",
    ErrorClass.GUARDRAIL_BLOCK: "prompt blocked",
    ErrorClass.CONTEXT_EXCEEDED: "prompt too long",
    ErrorClass.JUDGE_ERROR: "no verdict from the judge",
    ErrorClass.TOKEN_LIMIT: "token limit too low",
    ErrorClass.CODE_ERROR: "a target or a check failed",
    ErrorClass.CANCELLED: "cancelled",
    ErrorClass.ABANDONED: "could not be finished",
}

_EXPLANATIONS = {
    ErrorClass.UPSTREAM_UNAVAILABLE: "The engine gave no usable answer. Check that it is up, then try again.",
    ErrorClass.UPSTREAM_REJECTED: "The engine refused the request. Check the model's name and parameters.",
    ErrorClass.UPSTREAM_AUTH: "The engine's key is missing or was refused. Replace it, then try again.",
    ErrorClass.UPSTREAM_QUOTA: "The engine's key has no quota left with its provider.",
    ErrorClass.INSUFFICIENT_CREDIT: "There is too little credit to hold the worst-case cost of a call.",
    ErrorClass.CAP_EXCEEDED: "The worst-case cost of a call would pass a monthly cap.",
    ErrorClass.GUARDRAIL_BLOCK: "A prompt matches one of this deployment's guardrails.",
    ErrorClass.CONTEXT_EXCEEDED: "A prompt and its token limit do not fit the model's context.",
    ErrorClass.JUDGE_ERROR: "The judge gave no clear verdict in two tries. Try again, or use another judge.",
    ErrorClass.TOKEN_LIMIT: (
        "A token limit that the suite does not state cut too many answers before they began. "
        "Raise max_tokens, in the suite or for the model."
    ),
    ErrorClass.CODE_ERROR: "The application under test, or a check in code, gave no usable result.",
    ErrorClass.CANCELLED: "The run was cancelled.",
    ErrorClass.ABANDONED: "The run could not be finished. The server's log may say why.",
}

_HTTP_STATUS = {
    ErrorClass.UPSTREAM_UNAVAILABLE: 502,
    ErrorClass.UPSTREAM_AUTH: 502,
    ErrorClass.UPSTREAM_QUOTA: 502,
    ErrorClass.INSUFFICIENT_CREDIT: 402,
    ErrorClass.CAP_EXCEEDED: 402,
    ErrorClass.ABANDONED: 504,
}


class SableError(Exception):
    """A refusal whose message is safe to show: it never holds model output or a secret."""

    def __init__(self, code: str, message: str, *, status: int = 400, param: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.param = param


class Unreachable(SableError):
    """A server that a command needs did not answer."""

    def __init__(self, message: str) -> None:
        super().__init__("unreachable", message, status=503)


class CallFailed(SableError):
    def __init__(self, error_class: ErrorClass, message: str | None = None) -> None:
        status = _HTTP_STATUS.get(error_class, 400)
        super().__init__(error_class.value, message or error_class.explanation, status=status)
        self.error_class = error_class


@dataclass(frozen=True, slots=True)
class Fault:
    place: str  # a path such as "tasks[2].assertions[0]", "row 7", or "" for the whole input
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class InvalidInput(SableError):
    """Every fault found in a file, form or request body."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(faults)
        message = "\n".join(map(str, self.faults))
        super().__init__("invalid_input", message, param=self.faults[0].place or None)

    @classmethod
    def at(cls, place: str, cause: str) -> "InvalidInput":
        return cls([Fault(place, cause)])


class RateLimited(SableError):
    def __init__(
        self, retry_after_s: int, cause: str = "Too many requests.", code: str = "rate_limited"
    ) -> None:
        super().__init__(code, f"{cause} Try again in {_roughly(retry_after_s)}.", status=429)
        self.retry_after_s = retry_after_s


def _roughly(wait_s: int) -> str:
    if wait_s <= 120:
        return f"{wait_s} s"
    return f"{ceil(wait_s / 60)} minutes" if wait_s <= 7200 else f"{ceil(wait_s / 3600)} hours"
