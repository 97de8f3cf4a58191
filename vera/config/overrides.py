"""The eleven context overrides: what each is called, takes and does. All figures come from the policy."""

from collections.abc import Callable
from typing import Any, get_args

from msgspec import Struct

from vera.config.policy import TARGET_FRACTION, TRIGGER_FRACTION, TRIGGER_TOKENS, TRIM_LEVELS, Policy
from vera.config.schema import TrimLevel
from vera.config.units import format_size, parse_fraction, parse_size
from vera.text import plural

Value = int | float | str

CONTEXT_LIMIT = "context_limit"
TRIGGER, TARGET = "compaction.trigger_fraction", "compaction.target_fraction"
TOKEN_TRIGGER, TOKEN_TARGET = "compaction.trigger_tokens", "compaction.target_tokens"
WORD_CAP = "compaction.summary_word_cap"
LIMIT, BUDGET = "tool_results.ceiling_bytes", "tool_results.total_budget_bytes"
_LEVELS = get_args(TrimLevel)


class Kind(Struct, frozen=True):
    parse: Callable[[str], Value]  # raises ValueError, saying what is accepted
    show: Callable[[Any], str]
    example: str


def _parse_level(text: str) -> str:
    if (level := text.strip().lower()) not in _LEVELS:
        raise ValueError(f"{text!r} is not one of {', '.join(_LEVELS)}")
    return level


def _size_in(unit: str) -> Kind:
    def parse(text: str) -> int:
        return parse_size(text.strip().removesuffix(unit))

    return Kind(parse, lambda size: f"{format_size(size)} {unit}", "24k or 24,576")


TOKENS, BYTES = _size_in("tokens"), _size_in("bytes")
COUNT = Kind(parse_size, str, "a whole number")
FRACTION = Kind(parse_fraction, lambda share: f"{share:.2f}" if round(share, 2) == share else str(share), "0.75 or 75%")
LEVEL = Kind(_parse_level, str, "a level's name")


class Override(Struct, frozen=True):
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


def _level_effect(policy: Policy) -> str:
    return f"trims past {_of_window(policy.trim_at, policy)}" if policy.trim_at else "trims whenever that saves money"


def _limit_effect(policy: Policy) -> str:
    return f"caps a result at {policy.ceiling_bytes:,} bytes, about {policy.ceiling:,} tokens"


def _budget_effect(policy: Policy) -> str:
    return f"a trim leaves {policy.budget_bytes:,} bytes, about {policy.budget:,} tokens"


OVERRIDES = (
    Override(
        CONTEXT_LIMIT,
        "Context limit",
        TOKENS,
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
        TOKENS,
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
        TOKENS,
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
        BYTES,
        "2k 4k 8k 16k 32k 64k 256k",
        "The bytes that one tool result may take on arrival. What is cut is saved to a file that the result names.",
        lambda policy: policy.asked_ceiling_bytes,
        _limit_effect,
    ),
    Override(
        BUDGET,
        "Tool result budget",
        BYTES,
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
        " ".join(_LEVELS),
        "How full the window gets before old tool results are trimmed: "
        + ", ".join(f"{level} {share:.0%}" for level, share in TRIM_LEVELS.items())
        + ". With lean, a trim runs at any size, once it repays the cache that it spoils.",
        lambda _: "normal",
        _level_effect,
    ),
)
