"""The codes of JSON and of signed texts, in the words that people read."""

from sable.errors import ErrorClass

_WORDS = {
    "finish": {
        "stop": "The model finished its answer",
        "length": "The answer reached the token limit",
        "content_filter": "The provider’s content filter refused or cut short the answer",
        "tool_calls": "The model called a tool",
        "function_call": "The model called a tool",
        "cut_off": "The answer was cut off before its end",
        "other": "The engine ended the answer for a reason of its own",
    },
    "payer": {
        "credits": "the caller’s credit",
        "house": "the house",
        "sponsor": "the sponsor",
        "runner_key": "the runner’s own provider key",
    },
    "payment rule": {
        "sponsored": "the sponsor pays",
        "runner_key": "runners use their own key",
        "either": "runners use their credit or their own key",
    },
    "mode": {"pinned": "Pinned to", "allowlist": "Allowlist of", "open": "Open to any model"},
    "verification": {
        "malformed": "The stored text is not a receipt",
        "unknown_key": "The stored text names a key that this site does not have",
        "bad_signature": "The signature does not match the stored text",
    },
    "log entry": {
        "key.added": "Signing key added",
        "policy.published": "Policy published",
        "run.opened": "Run opened",
        "run.closed": "Run closed",
        "tasks.revealed": "Tasks revealed",
    },
}


def in_words(code: str, kind: str) -> str:
    """A signed text outlives the release that wrote it, so an unknown code is shown as it is."""
    return _WORDS[kind].get(code, code)


def status_in_words(status: str, error_class: str | None) -> str:
    """A cancelled run is stored as failed, though nothing went wrong."""
    return "cancelled" if error_class == ErrorClass.CANCELLED else status


def failure_in_words(error_class: str) -> str:
    label = ErrorClass(error_class).label
    return label if error_class == ErrorClass.CANCELLED else f"failed: {label}"
