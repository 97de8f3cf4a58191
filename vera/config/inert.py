"""Why a setting does nothing as things stand."""

from collections.abc import Callable
from typing import Any

from vera.config.dotted import value_of
from vera.config.overrides import CONTEXT_LIMIT, TARGET, TOKEN_TARGET, TOKEN_TRIGGER, TRIGGER, WORD_CAP
from vera.config.policy import Policy
from vera.config.settings import Settings

SUMMARY_MODEL = "compaction.model"


def why_inert(key: str, settings: Settings, policy: Policy, model_ref: str, show: Callable[[Any], str]) -> str:
    """Empty if the file's top-level key is live. `show` words a value."""
    reason = _has_no_use(key, policy) or overruled(key, settings, model_ref, show)
    limit = settings.config_for(model_ref).context_limit
    if not reason and key == CONTEXT_LIMIT and limit and limit != policy.window:
        return f"the model's window is smaller: {policy.window:,} tokens, from {policy.window_source}"
    return reason


def _has_no_use(key: str, policy: Policy) -> str:
    if key in (TRIGGER, TARGET) and not policy.window:
        return "the window is unknown, so the token setting applies. Set a context limit to use fractions"
    if key in (TOKEN_TRIGGER, TOKEN_TARGET) and policy.window:
        return f"the window is known ({policy.window:,} tokens), so the fraction setting applies"
    if key == TRIGGER and not policy.auto:
        return "auto-compact is off, so nothing is summarized unasked"
    if key in (WORD_CAP, SUMMARY_MODEL) and policy.strategy == "mechanical":
        return "the mechanical strategy asks no model for a summary. Only /compact --llm would use this"
    return ""


def overruled(key: str, settings: Settings, model_ref: str, show: Callable[[Any], str]) -> str:
    """What takes the key's place; empty if nothing does."""
    if flag := _compact_flag(key, settings):
        return f"/compact {flag} takes its place until Vera exits"
    value = value_of(settings.config_for(model_ref), key)
    if source := settings.overruled_by(key):
        return f"{source} sets it to {show(value)} for this run"
    if settings.is_set_for(model_ref, key):
        return f'the "models" block for {model_ref} in config.json sets it to {show(value)}'
    return ""


def _compact_flag(key: str, settings: Settings) -> str:
    temporary = settings.temporary
    if key == TRIGGER and temporary.threshold:
        return f"--threshold {temporary.threshold}"
    if key == "compaction.auto" and temporary.auto is not None:
        return "--auto-on" if temporary.auto else "--auto-off"
    if key == "compaction.strategy" and temporary.strategy:
        return f"--strategy {temporary.strategy}"
    return ""
