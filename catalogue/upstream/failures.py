"""An engine's error, as a fixed class. Its words can echo a prompt or a key, so no message has them."""

import math
import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from catalogue.parameters import FORWARDED
from catalogue.upstream.messages import ModelGone, Unanswered, UpstreamError
from catalogue.values import LIMIT_FIELDS
from sable.canonical import compact_json
from sable.errors import ErrorClass

MOST_READ_CHARS = 4000
MOST_SHOWN_CHARS = 500
_PASSING_STATUSES = {408, 409, 429}
_STATUS_OF_WORD = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "invalid_request_error": 400,
    "model_not_found": 404,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_CONTEXT_WORDS = re.compile(
    r"context.(length|size|window|limit)|prompt is too long"
    r"|exceeds the maximum number of tokens|input token count is",
    re.IGNORECASE,
)
_FILTER_CODES = {
    "content_filter",
    "content_policy_violation",
    "data_inspection_failed",
    "cyber_policy",
    "bio_policy",
    "misalignment_policy_violation",
}
# Groq checks what the model wrote, and answers with an error if it is malformed.
_MISWRITTEN_CODES = {"tool_use_failed", "json_validate_failed", "output_parse_failed"}
# These must open the message, since the rest of it may quote a prompt that has the same words.
_FILTERED = re.compile(
    r"Content Exists Risk|Content violates usage guidelines|Output blocked by content filter"
)
# No wait cures this 429, and taken for a rate limit it would slow every run on the key.
_ABOVE_THE_RATE = re.compile(r"Request too large for ")
_NO_ROOM = re.compile(r"Could not finish the message because max_tokens")
_NO_CREDIT = re.compile(
    r"Your credit balance is too low|You have reached your (specified )?(workspace )?API usage"
)
_BAD_KEY = re.compile(
    r"API key (not valid|expired)|Please pass a valid API key|Invalid Auth key|Incorrect API key",
    re.IGNORECASE,
)
# OpenRouter gives the code invalid_prompt to malformed requests too.
_MALFORMED_REQUEST = re.compile(r"Invalid [\w ]{1,30} request")
_SPOKEN_WAIT = re.compile(
    r"(?:try again in|retry (?:in|after)) ((?:[0-9.]{1,20} ?(?:ms|h|m(?!il)|s))+)", re.IGNORECASE
)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_TOKEN = re.compile(r"[\w*•…%+/=~-]+(?:\.+[\w*•…%+/=~-]+)*")
# A maker's prefix, a masked middle, a UUID, or a long run of letters and digits.
_KEY_SHAPED = re.compile(
    r"\b(sk|gsk|csk|xai|hf|fw|tgp|pplx)[-_]|AIza|\*{3}|•|\w(…|\.{3})\w|[0-9a-f]{8}(-[0-9a-f]{4}){3}"
    r"|(?=[A-Za-z]*[0-9])[A-Za-z0-9]{20}"
)
_TELLING_CHARS = 8  # a shorter secret, or a shorter end of one, may be part of an ordinary word


def error_in(document: Any) -> Any:
    """The error object of a reply, or None. Gemini wraps the whole reply in an array."""
    if isinstance(document, list) and document:
        document = document[0]
    if not isinstance(document, dict):
        return None
    return document if document.get("object") == "error" else document.get("error") or None


def classify(
    status: int, error: Any, headers: Mapping[str, str], sent: Collection[str] = ()
) -> UpstreamError:
    """`sent` names the request's parameters. Only one of those names is ever repeated from an error."""
    fields = error if isinstance(error, dict) else {"message": error}
    said = fields.get("message") or fields.get("detail") or ""
    message = (said if isinstance(said, str) else compact_json(said))[:MOST_READ_CHARS]
    failure = _classified(status, fields, message[:1000], headers, sent)
    failure.words = message
    return failure


def fit_to_show(words: str, secrets: Collection[str]) -> str:
    """One short line, without the secrets, either end of one, or anything else shaped like a key."""
    line = " ".join("".join(each if each.isprintable() else " " for each in words).split())
    parts = {part for whole in secrets for part in (whole, whole.rpartition(" ")[2]) if part}
    long = [part for part in parts if len(part) >= _TELLING_CHARS]
    ends = {end for part in long for end in (part[:_TELLING_CHARS], part[-_TELLING_CHARS:])}
    for secret in sorted(parts, key=len, reverse=True):
        pattern = re.escape(secret)
        line = re.sub(pattern if secret in long else rf"(?<!\w){pattern}(?!\w)", "[hidden]", line)

    def shown(token: re.Match[str]) -> str:
        return (
            "[hidden]" if _KEY_SHAPED.search(token[0]) or any(end in token[0] for end in ends) else token[0]
        )

    line = _TOKEN.sub(shown, line)
    return line if len(line) <= MOST_SHOWN_CHARS else line[:MOST_SHOWN_CHARS] + "…"


def _classified(
    status: int, fields: dict[str, Any], message: str, headers: Mapping[str, str], sent: Collection[str]
) -> UpstreamError:
    words = [str(fields.get(name)) for name in ("code", "type", "status")]
    if status == 200 or 400 <= status < 429:
        if _is_filtered(fields, words, message):
            return Unanswered("content_filter")
        if _MISWRITTEN_CODES & set(words):
            return Unanswered("other")
    if status == 200:
        status = _inner_status(words)
    if status == 402 or "insufficient_quota" in words or _NO_CREDIT.match(message):
        return UpstreamError(ErrorClass.UPSTREAM_QUOTA)
    if status in (401, 403) or _BAD_KEY.match(message) or "API_KEY_INVALID" in _details(fields, "reason"):
        return UpstreamError(ErrorClass.UPSTREAM_AUTH)
    if status == 429 and _ABOVE_THE_RATE.match(message):
        advice = "Shorten it, or lower max_tokens."
        cause = f"The request alone has more tokens than the engine's key may use in a minute. {advice}"
        return UpstreamError(ErrorClass.UPSTREAM_REJECTED, message=cause)
    if status in _PASSING_STATUSES or (status >= 500 and status != 501):
        wait_s = retry_after_s(headers)
        wait_s = _wait_in_body_s(fields, message) if wait_s is None else wait_s
        return _rate_limit(wait_s) if status == 429 else UpstreamError(retry_after_s=wait_s)
    if status in (404, 410) or {"model_not_found", "model_decommissioned"} & set(words):
        return ModelGone()
    if _NO_ROOM.match(message):
        return Unanswered("length")
    if _CONTEXT_WORDS.search(" ".join([*words, message[:300]])):
        return UpstreamError(ErrorClass.CONTEXT_EXCEEDED)
    return _rejection(next((name for name in sent if name == fields.get("param")), None))


def _is_filtered(fields: dict[str, Any], words: list[str], message: str) -> bool:
    metadata = fields.get("metadata")
    return bool(
        _FILTER_CODES & set(words)
        or ("invalid_prompt" in words and not _MALFORMED_REQUEST.match(message))
        or (isinstance(metadata, dict) and "reasons" in metadata)
        or _FILTERED.match(message)
    )


def _rate_limit(wait_s: float | None) -> UpstreamError:
    asked = f", and asks for a wait of {min(wait_s, 10**9):,.0f} s" if wait_s and wait_s >= 1 else ""
    advice = "Try again later. The operator can lower its concurrency, or raise SABLE_PATIENCE_S for runs."
    message = f"The engine is limiting the rate of calls{asked}. {advice}"
    return UpstreamError(retry_after_s=wait_s, rate_limited=True, message=message)


def _rejection(parameter: str | None) -> UpstreamError:
    if parameter is None:
        return UpstreamError(ErrorClass.UPSTREAM_REJECTED)
    advice = "Change its value, or list it under the model's omit in the catalogue."
    if parameter in LIMIT_FIELDS:
        advice = "Change its value, or the engine's limit_field in the catalogue."
    elif parameter == "max_output_tokens":
        advice = "Change max_tokens, in the suite or for the model."
    elif parameter not in FORWARDED:
        advice = "Check that the model takes such a value."
    error = UpstreamError(
        ErrorClass.UPSTREAM_REJECTED, message=f"The engine refused the parameter {parameter}. {advice}"
    )
    error.param = parameter
    return error


def _details(fields: dict[str, Any], key: str) -> list[str]:
    details = fields.get("details")
    items = details[:20] if isinstance(details, list) else []
    return [item[key] for item in items if isinstance(item, dict) and isinstance(item.get(key), str)]


def _wait_in_body_s(fields: dict[str, Any], message: str) -> float | None:
    """From Gemini's `retryDelay: "53s"`, or from words such as "try again in 1m2.5s"."""
    for duration in (*_details(fields, "retryDelay"), *_SPOKEN_WAIT.findall(message)):
        if parts := re.findall(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|h|m|s)", duration[:100]):
            return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)
    return None


def _inner_status(words: list[str]) -> int:
    for word in words:
        if re.fullmatch("[45][0-9][0-9]", word):
            return int(word)
        if word in _STATUS_OF_WORD:
            return _STATUS_OF_WORD[word]
    return 502


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers[name]) / per_second
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
