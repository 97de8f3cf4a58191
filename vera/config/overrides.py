"""The eleven context overrides, as the settings screen shows and checks them. All figures come from the policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vera.config.dotted import value_of as value_of
from vera.config.dotted import with_value
from vera.config.policy import TARGET_FRACTION, TRIGGER_FRACTION, TRIGGER_TOKENS, TRIM_LEVELS, Policy, resolve
from vera.config.settings import Settings
from vera.config.units import format_size, parse_fraction, parse_size
from vera.errors import UsageError
from vera.text import plural

Value = int | float | str

CONTEXT_LIMIT = "context_limit"
TRIGGER, TARGET = "compaction.trigger_fraction", "compaction.target_fraction"
TOKEN_TRIGGER, TOKEN_TARGET = "compaction.trigger_tokens", "compaction.target_tokens"
WORD_CAP = "compaction.summary_word_cap"
LIMIT, BUDGET = "tool_results.ceiling_bytes", "tool_results.total_budget_bytes"
MECHANICAL = "the mechanical strategy asks no model for a summary. Only /compact --llm would use this"


@dataclass(frozen=True, slots=True)
class Kind:
    parse: Callable[[str], Value]  # raises ValueError, saying what is accepted
    show: Callable[[Any], str]
    example: str


def _parse_level(text: str) -> str:
    if (level := text.strip().lower()) not in TRIM_LEVELS:
        raise ValueError(f"{text!r} is not one of {', '.join(TRIM_LEVELS)}")
    return level


SIZE = Kind(parse_size, format_size, "24k or 24,576")
COUNT = Kind(parse_size, str, "a whole number")
FRACTION = Kind(parse_fraction, lambda share: f"{share:.2f}" if round(share, 2) == share else str(share), "0.75 or 75%")
LEVEL = Kind(_parse_level, str, "tight, normal or relaxed")


@dataclass(frozen=True, slots=True)
class Override:
    key: str
    label: str
    kind: Kind
    presets: str  # as they would be typed, between spaces
    purpose: str
    applied: Callable[[Policy], Value | None]  # the value that a policy stands for
    effect: Callable[[Policy], str]


def _of_window(tokens: int, policy: Policy) -> str:
    return f"{tokens:,} of {policy.window:,} tokens" if policy.window else f"{tokens:,} tokens"


def _window_effect(policy: Policy) -> str:
    if not policy.window:
        return "the window is unknown, so the token settings apply"
    return f"the window is {policy.window:,} tokens, from {policy.window_source}"


def _trigger_effect(policy: Policy) -> str:
    effect = f"summarizes at {_of_window(policy.trigger, policy)}" if policy.auto else "auto-compact is off"
    return effect if policy.window else f"{effect}; plans for a window of {policy.working_window:,}"


def _target_effect(policy: Policy) -> str:
    effect = f"aims for {_of_window(policy.target, policy)}"
    return effect if policy.target == policy.asked_target else f"{effect}, a third of the trigger"


def _limit_effect(policy: Policy) -> str:
    return f"caps a result at {policy.ceiling_bytes:,} bytes, about {policy.ceiling:,} tokens"


def _budget_effect(policy: Policy) -> str:
    return f"a trim leaves {policy.budget_bytes:,} bytes, about {policy.budget:,} tokens"


OVERRIDES = (
    Override(
        CONTEXT_LIMIT,
        "Context limit",
        SIZE,
        "8k 16k 32k 64k 128k 200k 1M",
        "The most tokens that a request and its reply may take. By default, the model's window.",
        lambda policy: policy.window,
        _window_effect,
    ),
    Override(
        TRIGGER,
        "Compaction trigger",
        FRACTION,
        "0.5 0.6 0.7 0.75 0.82 0.9",
        "The share of the window at which older messages become one summary.",
        lambda _: TRIGGER_FRACTION,
        _trigger_effect,
    ),
    Override(
        TOKEN_TRIGGER,
        "Compaction trigger tokens",
        SIZE,
        "8k 16k 32k 64k 100k 200k",
        "The size at which older messages become one summary when the window is unknown.",
        lambda policy: None if policy.window else TRIGGER_TOKENS,
        _trigger_effect,
    ),
    Override(
        TARGET,
        "Summary target",
        FRACTION,
        "0.2 0.3 0.45 0.6 0.75 0.9",
        "The share of the window that the whole request should take after a summary.",
        lambda policy: round(policy.target / policy.window, 2) if policy.window else TARGET_FRACTION,
        _target_effect,
    ),
    Override(
        TOKEN_TARGET,
        "Summary target tokens",
        SIZE,
        "4k 8k 16k 32k 64k",
        "The size that the whole request should have after a summary when the window is unknown.",
        lambda policy: None if policy.window else policy.target,
        _target_effect,
    ),
    Override(
        WORD_CAP,
        "Summary word cap",
        COUNT,
        "500 1000 2000 3000 5000",
        "The longest summary that the model is asked for. With little room under the target, Vera asks for less.",
        lambda policy: policy.word_cap,
        lambda policy: f"asks for at most {plural(policy.word_cap, 'word')}",
    ),
    Override(
        "compaction.retained_user_turns",
        "Retained user turns",
        COUNT,
        "1 2 3 4 6",
        "How many of your latest messages, with the work that followed them, stay whole beside a summary if they fit.",
        lambda policy: policy.retained_turns,
        lambda policy: f"keeps your last {plural(policy.retained_turns, 'turn')} whole",
    ),
    Override(
        LIMIT,
        "Tool result limit",
        SIZE,
        "2k 4k 8k 16k 32k 64k 256k",
        "The bytes that one tool result may take on arrival. What is cut is saved to a file that the result names.",
        lambda policy: policy.asked_ceiling_bytes,
        _limit_effect,
    ),
    Override(
        BUDGET,
        "Tool result budget",
        SIZE,
        "8k 16k 32k 64k 128k 256k 512k",
        "The bytes of tool results that a trim leaves whole. Once you set it, exceeding it also starts a trim.",
        lambda policy: policy.budget_bytes,
        _budget_effect,
    ),
    Override(
        "tool_results.stub_after_turns",
        "Trim after turns",
        COUNT,
        "1 2 3 5 10",
        "The age at which a trim turns a big tool result into a short note. Over the budget, newer results go too.",
        lambda policy: policy.stub_after_turns,
        lambda policy: f"trims big results {plural(policy.stub_after_turns, 'turn')} old or more",
    ),
    Override(
        "tool_results.aging_level",
        "Trim level",
        LEVEL,
        " ".join(TRIM_LEVELS),
        "How full the window gets before old tool results are trimmed: "
        + ", ".join(f"{level} {share:.0%}" for level, share in TRIM_LEVELS.items())
        + ".",
        lambda _: "normal",
        lambda policy: f"trims past {_of_window(policy.trim_at, policy)}",
    ),
)


@dataclass(frozen=True, slots=True)
class Row:
    """One override as it stands in this conversation. A value of None is the default."""

    override: Override
    settings: Settings
    policy: Policy

    @property
    def key(self) -> str:
        return self.override.key

    @property
    def label(self) -> str:
        return self.override.label

    @property
    def is_set(self) -> bool:
        return self.settings.is_set(self.key)

    @property
    def saved(self) -> Value | None:
        return value_of(self.settings.saved, self.key) if self.is_set else None

    @property
    def value(self) -> str:
        return self.show(self.saved)

    @property
    def live(self) -> bool:
        return not self.reason

    @property
    def presets(self) -> list[Value]:
        return [self.override.kind.parse(preset) for preset in self.override.presets.split()]

    @property
    def reason(self) -> str:
        """Why the row is inert; empty if it is live."""
        key, policy, threshold = self.key, self.policy, self.settings.temporary.threshold
        asked = value_of(self.settings.config, key)
        if key in (TRIGGER, TARGET) and not policy.window:
            return "the window is unknown, so the token setting applies. Set a context limit to use fractions"
        if key in (TOKEN_TRIGGER, TOKEN_TARGET) and policy.window:
            return f"the window is known ({policy.window:,} tokens), so the fraction setting applies"
        if key == TRIGGER and not policy.auto:
            return "auto-compact is off, so nothing is summarized unasked"
        if key == TRIGGER and threshold:
            return f"/compact --threshold {threshold} takes its place until Vera exits"
        if key == WORD_CAP and policy.strategy == "mechanical":
            return MECHANICAL
        if source := self.settings.overruled_by(key):
            return f"{source} sets it to {self.show(asked)} for this run"
        if key == CONTEXT_LIMIT and asked and asked != policy.window:
            return f"the model's window is smaller: {policy.window:,} tokens, from {policy.window_source}"
        return ""

    @property
    def status(self) -> str:
        """What the row does in this conversation, or why it does nothing."""
        policy = self.policy
        if self.reason:
            return f"Inert: {self.reason}."
        status = f"Now: {self.override.effect(policy)}."
        if self.key in (LIMIT, BUDGET) and policy.asked_ceiling_bytes > policy.budget_bytes:
            limit, budget = format_size(policy.asked_ceiling_bytes), format_size(policy.budget_bytes)
            status += f" The budget ({budget}) holds the limit ({limit}) down."
        return status

    def show(self, value: Value | None) -> str:
        if value is None:
            value = self.override.applied(self._policy_with(None))
        return "none" if value is None else self.override.kind.show(value)

    def parse(self, text: str) -> Value | None:
        try:
            return None if text.strip().lower() == "default" else self.override.kind.parse(text)
        except ValueError as error:
            raise UsageError(f"{error}.") from None

    def effect_of(self, value: Value | None) -> str:
        """What choosing `value` would do here; empty if nothing."""
        if self.key == CONTEXT_LIMIT:
            return "the model's window" if value is None else f"at most {value:,} tokens"
        return self.override.effect(self._policy_with(value)) if self.live else ""

    def conflict(self, value: Value | None) -> str:
        """Why `value` must be refused; empty if it may be saved. The default always may."""
        trial = self._policy_with(value)
        if value is None or self.key not in (LIMIT, BUDGET) or trial.asked_ceiling_bytes <= trial.budget_bytes:
            return ""
        limit, budget = format_size(trial.asked_ceiling_bytes), format_size(trial.budget_bytes)
        advice = "Raise the budget first" if self.key == LIMIT else "Lower the limit first"
        return f"the tool result limit ({limit}) must not exceed the tool result budget ({budget}). {advice}."

    def doubt(self, value: Value | None) -> tuple[str, str] | None:
        """The target and the trigger, if `value` would leave the first at or above the second."""
        config = with_value(self.settings.saved, self.key, value).compaction
        if self.key in (TRIGGER, TARGET):
            target, trigger = config.target_fraction, config.trigger_fraction or TRIGGER_FRACTION
        elif self.key in (TOKEN_TRIGGER, TOKEN_TARGET):
            target, trigger = config.target_tokens, config.trigger_tokens or TRIGGER_TOKENS
        else:
            return None
        threshold = self.policy.auto and self.settings.temporary.threshold
        if threshold and self.key in (TARGET, TOKEN_TARGET) and self.live:
            trigger = min(trigger, threshold / 100 if self.key == TARGET else self.policy.trigger)
        return (self.show(target), self.show(trigger)) if target and target >= trigger else None

    def _policy_with(self, value: Value | None) -> Policy:
        config, policy = self.settings.config, self.policy
        served = None if policy.window == config.context_limit else policy.window
        return resolve(with_value(config, self.key, value), self.settings.temporary, served, policy.window_source)


def rows(settings: Settings, policy: Policy) -> list[Row]:
    return [Row(override, settings, policy) for override in OVERRIDES]
