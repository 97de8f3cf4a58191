"""What a server's complaint means, whichever API it came through."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from vera.errors import ImageRejected, ModelError, Overflow, PayloadTooLarge, ReplayRejected
from vera.providers.endpoints import Endpoint
from vera.providers.patience import Transient
from vera.text import one_line


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_SPENT = _any_of(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|billing_error|spend_limit",
    r"credit balance is too low",
)
_DAILY = _any_of(r"per.?day")
_BAD_KEY = _any_of(r"api.key.(not.valid|invalid)|invalid.api.key|valid API key|authentication_error")
_THROTTLED = _any_of(r"too many tokens, please wait|\(TPM\)|ThrottlingException")
_BUSY = _any_of(r"rate.?limit|too many requests|throttl|overloaded")
_OVER_THE_RATE = re.compile(r"Limit (\d+), Requested (\d+)")
_OVERFLOW = _any_of(
    r"context.length.exceeded|maximum context length|exceed_context_size|exceeds? the (available )?context",
    r"prompt is too long|exceed context limit|exceed the configured limit|exceeds the maximum number of tokens",
    r"(greater|longer) than the (maximum model|context) length|reduce the length of the messages|input is too long",
    r"context length is only|maximum prompt length|exceeded model token limit",
)
_LIMIT = _any_of(
    r"context length (?:is|of)(?: only)? (\d+)|configured limit of (\d+)|> (\d+) maximum|\+ \d+ > (\d+)",
    r'context size \((\d+)|n_ctx"?: (\d+)|tokens allowed \((\d+)|with (\d+) maximum context|model length of (\d+)',
    r"prompt length is (\d+)",
)
_INPUT = _any_of(
    r"(\d+) in (?:the messages|your prompt)|(\d+) input tokens|(\d+) \+ \d+ >|resulted in (\d+)|too long: (\d+)",
    r'request \((\d+) tokens|n_prompt_tokens": (\d+)|token count \((\d+)|(?:prompt|request) contains (\d+)',
)
_TOTAL = _any_of(r"requested (?:about )?(\d+) tokens")
_OUTPUT = _any_of(
    r"(\d+) (?:in|for) the (?:completion|output)|requested (\d+) output|\+ (\d+) >|tokens' is too large: (\d+)"
)
_NO_TOOLS = _any_of(
    r"(not|n't) support (tool|function)|(tools?|function)( use| calling)? (is|are) not supported|support tool use",
    r"enable-auto-tool-choice|requires --jinja",
)
_REPLAY = _any_of(
    r"invalid .?signature|(corrupted|invalid) thought.signature|invalid_encrypted_content|without its required",
    r"thinking.{0,40}cannot be modified",
)
_IMAGE = _any_of(r"image|multi-?modal|mmproj|\bvision")
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')


class Complaint(Exception):
    """An error as the server sent it: an HTTP status with a body, or an event in a stream (status 200)."""

    def __init__(self, body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        self.headers = headers or {}
        self.verdict = self.headers.get("x-should-retry")
        self.text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
        self.message = _field(body, "message") or self.text
        if self.message == "Provider returned error":  # OpenRouter's; the cause is elsewhere in the body
            self.message = self.text
        code = _field(body, "code")
        self.status = int(code) if status == 200 and re.fullmatch(r"[45]\d\d", code) else status

    def __str__(self) -> str:
        return f"HTTP {self.status}"  # the body may quote a key


class ReplyWontFit(Overflow):
    """The input fits the window, but not together with the reply that was allowed for."""

    cap: int


def _field(body: Any, name: str) -> str:
    """A field of the innermost error object."""
    for _ in range(4):
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict):
            body = body.get("error") or body.get(name) or (name == "message" and body.get("detail")) or ""
    return str(body) if isinstance(body, str | int) else ""


def _figure(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
    return int(match[match.lastindex or 0][:12]) if match else None


def classify(complaint: Complaint, endpoint: Endpoint, *, sent_images: bool = False) -> ModelError:
    """The error to raise. Order matters: limits on money and rate also speak of tokens."""
    status, text = complaint.status, complaint.text
    detail = endpoint.key.hidden_in(complaint.message)
    said = f"{endpoint.name} answered{'' if status == 200 else f' {status}'}: {one_line(detail, 400) or 'no reason'}"
    wait = _asked_wait(complaint)
    may_quote_request = status in (400, 422)  # so everyday words in the body prove nothing
    if _SPENT.search(text) or (status == 402 and wait is None) or (not may_quote_request and _DAILY.search(text)):
        return ModelError(f"{said}\nThe quota or credit is spent. Add to it, or choose another model with /model.")
    if status == 401 or _BAD_KEY.search(text):
        return ModelError(f"{said}\n{_key_advice(endpoint)}")
    if (rate := _OVER_THE_RATE.search(text)) and int(rate[2]) > int(rate[1]):
        return Overflow(said)  # no wait helps a request that is larger than a whole minute's allowance
    if status in (402, 429, 529) or _THROTTLED.search(text) or (not may_quote_request and _BUSY.search(text)):
        return ModelError(said) if complaint.verdict == "false" else Transient(said, attempts=8, wait=wait)
    if _OVERFLOW.search(text):
        return _overflow(said, text)
    if status == 413:
        return PayloadTooLarge(said)
    if _NO_TOOLS.search(text):
        return ModelError(
            f"{said}\nThis model does not support tools, which Vera needs. Choose another with /model, or turn tool "
            "calling on in the server (llama-server: --jinja; vLLM: --enable-auto-tool-choice)."
        )
    if _REPLAY.search(text):
        return ReplayRejected(said)
    if sent_images and _IMAGE.search(text):
        return ImageRejected(said)
    if _may_pass(complaint):
        return Transient(said, wait=wait)
    return ModelError(said + _advice(status, endpoint))


def _may_pass(complaint: Complaint) -> bool:
    if complaint.verdict:
        return complaint.verdict == "true"
    if complaint.status == 200:
        return "invalid_" not in complaint.text
    return complaint.status in (408, 409) or complaint.status >= 500


def _overflow(said: str, text: str) -> Overflow:
    limit, counted, output = _figure(_LIMIT, text), _figure(_INPUT, text), _figure(_OUTPUT, text)
    if counted is None and (total := _figure(_TOTAL, text)):
        counted = total - (output or 0)
    lower_bound = "at least" in text  # vLLM stops counting as soon as the request is too large
    if not (limit and counted and output):
        return Overflow(said, limit=limit, counted=counted)
    cap = min(limit - counted, output // 2 if lower_bound else output - 1)
    if cap < min(1024, limit // 16):
        return Overflow(said, limit=limit, counted=None if lower_bound else counted)
    error = ReplyWontFit(said, limit=limit, counted=counted)
    error.cap = cap
    return error


def _asked_wait(complaint: Complaint) -> float | None:
    headers, delay = complaint.headers, _RETRY_DELAY.search(complaint.text)
    after = headers.get("retry-after", delay[1] if delay else "")
    for value, unit in ((headers.get("retry-after-ms", ""), 0.001), (after, 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    return None


def _key_advice(endpoint: Endpoint) -> str:
    if endpoint.key.variable:
        return f"The key was refused. Check {endpoint.key.variable}, or add a key with /model."
    if endpoint.key.value:
        return "The stored key was refused. Add the endpoint again with /model to replace it."
    return 'The server wants a key. Add one with /model, or name its variable as "api_key_env" in config.json.'


def _advice(status: int, endpoint: Endpoint) -> str:
    if 300 <= status < 400:
        return "\nVera follows no redirect, so that a key goes nowhere else. Use the final address as base_url."
    if status == 403:
        return "\n" + _key_advice(endpoint)
    if status == 404:
        return f"\nCheck the model's name with /model, and that {endpoint.origin} serves the {endpoint.api} API."
    return ""
