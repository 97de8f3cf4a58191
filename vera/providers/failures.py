"""What a server's error means, whichever API it came through."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from vera.errors import ImageRejected, ModelError, Overflow, PayloadTooLarge, ReplayRejected
from vera.providers.endpoints import Endpoint
from vera.providers.replies.builder import AFTER_REFUSAL
from vera.providers.timeouts import Transient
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
    r"context length (is|of) only|maximum prompt length|exceeded model token limit|cannot truncate prompt with n_keep",
    r"\b(prompt|input|context|token count)\b[^.]{0,60}exceeds the limit of \d[\d,]*+(?! ?([kmg]i?b|bytes|pixels))",
    r"context window exceeds limit",
)
_SHARED_CACHE_FULL = _any_of(r"context size has been exceeded")
_POLICY_CODE = _any_of(r"_policy|policy_violation|content_filter|invalid_prompt")
_UNREADABLE_CALL = _any_of(
    r"tool_use_failed|output_parse_failed|error parsing tool call|XML syntax error",
    r"(failed to|could not|unable to) parse (the )?(tool.call|input at pos|XML)|tool call parsing failed",
)
_AFFORDABLE = _any_of(r"can only afford (\d+)")
_SMALLEST_USEFUL_CAP = 1024
# Where servers repeat the request or the model's own words, which say nothing about the kind of error.
_QUOTING_FIELDS = ("failed_generation", "input", "flagged_input", "arguments", "content", "messages", "prompt")
_QUOTED = re.compile(
    r"(?:\braw=|\binput_value=|\bat pos \d+: ).*|\b(?:value|got|received|input|last read)\W{0,2} (['`]).*?\1",
    re.IGNORECASE | re.DOTALL,
)
_QUOTED_NAME = re.compile(r"(?<!: )(['`])[\w.-]+\1")  # after a colon it is a field of an error that a gateway passes on
_LIMIT = _any_of(
    r"context length (?:is|of)(?: only)? (\d+)|configured limit of (\d+)|> (\d+) maximum|\+ \d+ > (\d+)",
    r'context size \((\d+)|n_ctx"?: (\d+)|tokens allowed \((\d+)|with (\d+) maximum context|model length of (\d+)',
    r"prompt length is (\d+)|n_ctx \((\d+)|exceeds the limit of (\d+)",
)
_INPUT = _any_of(
    r"(\d+) in (?:the messages|your prompt)|(\d+) input tokens|(\d+) \+ \d+ >|resulted in (\d+)|too long: (\d+)",
    r'request \((\d+) tokens|n_prompt_tokens": (\d+)|token count \((\d+)|(?:prompt|request) contains (\d+)',
    r"n_keep \((\d+)|token count of (\d+)",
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


class ErrorResponse(Exception):
    """An error as the server sent it: an HTTP status with a body, or an event in a stream (status 200)."""

    def __init__(self, body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        self.headers = headers or {}
        self.verdict = self.headers.get("x-should-retry")
        own_words = _without_quotations(body)
        self.text = own_words if isinstance(own_words, str) else json.dumps(own_words, ensure_ascii=False)
        self.message = _field(body, "message") or (body if isinstance(body, str) else self.text)
        if self.message == "Provider returned error":  # OpenRouter's; the cause is elsewhere in the body
            self.message = self.text
        self.code = _field(body, "code") or _field(body, "type")
        self.status = int(self.code) if status == 200 and re.fullmatch(r"[45]\d\d", self.code) else status

    def __str__(self) -> str:
        return f"HTTP {self.status}"  # the body may quote a key


class UnreadableCall(ModelError):
    """The server could not parse the call that the model wrote. The same request would fail in the same way."""


class ReplyWontFit(Overflow):
    """The input fits the window, but not together with the reply that was allowed for."""

    cap: int


class CapTooCostly(ModelError):
    """The credit that is left pays for a shorter reply than was allowed for."""

    cap: int


class Unexplained(ModelError):
    """The server refused the request for a reason that Vera does not know."""


def unreadable_call(finish_reason: str) -> ErrorResponse:
    return ErrorResponse({"code": "tool_use_failed", "message": f"the reply ended with {finish_reason}"})


def _without_quotations(body: Any, depth: int = 8) -> Any:
    if isinstance(body, str):
        return _QUOTED.sub("", body)
    if not depth:
        return None
    if isinstance(body, dict):
        return {key: _without_quotations(value, depth - 1) for key, value in body.items() if key not in _QUOTING_FIELDS}
    return [_without_quotations(item, depth - 1) for item in body] if isinstance(body, list) else body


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


def classify(response: ErrorResponse, endpoint: Endpoint, *, sent_images: bool = False) -> ModelError:
    """The error to raise. Codes and statuses come before words, and limits on money and rate also speak of tokens."""
    status, text = response.status, response.text
    detail = endpoint.masked(response.message)
    said = f"{endpoint.name} answered{'' if status == 200 else f' {status}'}: {one_line(detail, 400) or 'no reason'}"
    wait, unnamed = _asked_wait(response), _QUOTED_NAME.sub("", text)
    may_quote_request = status in (400, 422)  # so everyday words in the body prove nothing
    if _POLICY_CODE.search(response.code):
        return ModelError(f"{said}\nThe provider's policy refused this. {AFTER_REFUSAL}")
    if status in (200, 400, 422, 500) and _UNREADABLE_CALL.search(text):
        return UnreadableCall(said)
    if status == 402 and (affordable := _figure(_AFFORDABLE, text) or 0) >= _SMALLEST_USEFUL_CAP:
        too_costly = CapTooCostly(
            f"{said}\nThe credit is nearly spent. Add to it, or choose another model with /model."
        )
        too_costly.cap = affordable
        return too_costly
    if (
        _SPENT.search(unnamed)
        or (status == 402 and wait is None)
        or (status in (200, 403, 429) and _DAILY.search(unnamed))
    ):
        return ModelError(f"{said}\nThe quota or credit is spent. Add to it, or choose another model with /model.")
    if status == 401 or (status in (200, 400, 403) and _BAD_KEY.search(unnamed)):
        return ModelError(f"{said}\n{_key_advice(endpoint)}")
    if (rate := _OVER_THE_RATE.search(text)) and int(rate[2]) > int(rate[1]):
        return Overflow(said)  # no wait helps a request that is larger than a whole minute's allowance
    if status in (402, 429, 529) or _THROTTLED.search(text) or (not may_quote_request and _BUSY.search(text)):
        return ModelError(said) if response.verdict == "false" else Transient(said, attempts=8, wait=wait)
    if _OVERFLOW.search(text):
        return _overflow(said, text)
    if _SHARED_CACHE_FULL.search(text):  # another request may have been filling it
        return Transient(said, attempts=2, lasting=Overflow)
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
    if _may_pass(response):
        return Transient(said, wait=wait, lasting=Unexplained if status in (200, 500) else ModelError)
    if "anthropic-workspace-id" in text:
        return ModelError(f'{said}\nGive the provider that header in config.json, under "headers".')
    kind = Unexplained if status in (200, 400, 415, 422, 500) else ModelError
    return kind(said + _advice(status, endpoint))


def _may_pass(response: ErrorResponse) -> bool:
    if response.verdict:
        return response.verdict == "true"
    if response.status == 200:
        return "invalid_" not in response.text
    return response.status in (408, 409) or response.status >= 500


def _overflow(said: str, text: str) -> Overflow:
    limit, counted, output = _figure(_LIMIT, text), _figure(_INPUT, text), _figure(_OUTPUT, text)
    if counted is None and (total := _figure(_TOTAL, text)):
        counted = total - (output or 0)
    lower_bound = "at least" in text  # vLLM stops counting as soon as the request is too large
    if not (limit and counted and output):
        return Overflow(said, limit=limit, counted=counted)
    cap = min(limit - counted, output // 2 if lower_bound else output - 1)
    if cap < min(_SMALLEST_USEFUL_CAP, limit // 16):
        return Overflow(said, limit=limit, counted=None if lower_bound else counted)
    error = ReplyWontFit(said, limit=limit, counted=counted)
    error.cap = cap
    return error


def _asked_wait(response: ErrorResponse) -> float | None:
    headers, delay = response.headers, _RETRY_DELAY.search(response.text)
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
