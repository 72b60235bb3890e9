"""Prices are micro-USD per million tokens."""

from dataclasses import dataclass

from typing_extensions import TypedDict

from sable.api.json_types import Count

# Covers the chat template that an engine wraps around the text.
TEMPLATE_TOKENS = 64


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0  # a part of prompt_tokens
    estimated: bool = False
    cache_write_tokens: int = 0  # another part of prompt_tokens
    reasoning_tokens: int = 0  # a part of completion_tokens


class PriceDocument(TypedDict):
    prompt: Count
    cached: Count
    completion: Count
    margin_bps: Count


@dataclass(frozen=True, slots=True)
class Price:
    prompt: int
    cached: int
    completion: int
    margin_bps: int
    cache_write: int | None = None  # None if writing to the provider's cache costs the prompt price

    def cost_micro_usd(self, usage: Usage) -> int:
        uncached = usage.prompt_tokens - usage.cached_tokens - usage.cache_write_tokens
        raw = (
            uncached * self.prompt
            + usage.cached_tokens * self.cached
            + usage.cache_write_tokens * (self.prompt if self.cache_write is None else self.cache_write)
            + usage.completion_tokens * self.completion
        )
        return -(-raw * (10_000 + self.margin_bps) // (1_000_000 * 10_000))

    def document(self) -> PriceDocument:
        return {
            "prompt": self.prompt,
            "cached": self.cached,
            "completion": self.completion,
            "margin_bps": self.margin_bps,
        }


def typical_tokens(text_bytes: int) -> int:
    """For estimates only: about four bytes make a token of English."""
    return -(-text_bytes // 4)


# No token is shorter than a byte, so these bounds hold under any tokenizer.


def chat_bound(body_bytes: int, max_tokens: int) -> Usage:
    return Usage(body_bytes + TEMPLATE_TOKENS, max_tokens)


def answer_bound(text_bytes: int, max_tokens: int) -> Usage:
    return Usage(max(text_bytes + TEMPLATE_TOKENS, max_tokens), max_tokens)


def judge_bound(text_bytes: int, answer_max_tokens: int, judge_max_tokens: int) -> Usage:
    return Usage(text_bytes + 2 * answer_max_tokens + TEMPLATE_TOKENS, judge_max_tokens)
