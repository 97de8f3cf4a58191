"""The one resolved policy. The context manager acts on it and the screens show it, so they cannot disagree."""

from msgspec import Struct

from vera.config.schema import Config, Mode, Strategy
from vera.config.settings import Temporary

BYTES_PER_TOKEN = 4
TRIM_LEVELS = {"tight": 0.4, "normal": 0.6, "relaxed": 0.8}
TRIGGER_FRACTION = 0.82
TARGET_FRACTION = 0.45
TARGET_OF_TRIGGER = 0.55  # at most, by default, so that under a lowered trigger summaries do not follow each other
TRIGGER_TOKENS = 100 * 1024
CEILING_SHARE = 0.15
SMALLEST_CEILING, LARGEST_CEILING = 4 * 1024, 64 * 1024  # bytes, for the default alone
RESERVE_DIVISOR, LARGEST_RESERVE = 12, 32 * 1024  # for the reply; few models write more at once
BUDGET_SHARE = 0.14  # on recordings, with less more edits lack their text, and more adds only to the cost
WORKING_BYTES = 18 * 1024  # the file or two being worked on: the least budget that is of use, and all that `lean` keeps
UNKNOWN_WINDOW_BUDGET = 128 * 1024
PIN_SHARE = 0.10


class Policy(Struct, frozen=True):
    """Sizes are in tokens unless their name says bytes."""

    window: int | None
    window_source: str
    working_window: int  # the window, or what stands in for an unknown one
    reserve: int
    trim_at: int
    is_lean: bool
    trigger: int
    target: int
    asked_target: int  # differs from `target` when the user set it at or above the trigger
    word_cap: int
    retained_turns: int
    ceiling_bytes: int
    asked_ceiling_bytes: int  # differs from `ceiling_bytes` when the budget holds it down
    budget_bytes: int
    budget_is_set: bool
    stub_after_turns: int
    auto: bool
    strategy: Strategy
    mode: Mode
    notify: bool

    @property
    def max_request(self) -> int:
        """The largest request that fits."""
        return self.working_window - self.reserve

    @property
    def summarize_at(self) -> int:
        """Past this a summary is due: the trigger, unless that is set so high that a request would not fit first."""
        return min(self.trigger, self.max_request)

    @property
    def largest_request(self) -> int:
        """When nothing more can be compacted, a short reply is better than none."""
        return self.working_window - self.reserve // 3

    @property
    def ceiling(self) -> int:
        return self.ceiling_bytes // BYTES_PER_TOKEN

    @property
    def budget(self) -> int:
        return self.budget_bytes // BYTES_PER_TOKEN

    def share(self, fraction: float) -> int:
        return int(self.working_window * fraction)


def _window(limit: int | None, served: int | None, source: str) -> tuple[int | None, str]:
    # A catalogue only guesses at what is served, so the user's word beats it in both directions.
    if limit and (not served or limit <= served or source == "the catalogue"):
        return limit, "your context limit"
    return served, source if served else "unknown"


def resolve(config: Config, temporary: Temporary, served: int | None = None, source: str = "") -> Policy:
    """`served` is the model's own window, if known, and `source` says where that figure came from."""
    compaction, results = config.compaction, config.tool_results
    window, window_source = _window(config.context_limit, served, source)
    auto = compaction.auto if temporary.auto is None else temporary.auto
    if window:
        working = window
        trigger = int(window * ((auto and compaction.trigger_fraction) or TRIGGER_FRACTION))
    else:
        trigger = compaction.trigger_tokens or TRIGGER_TOKENS
        working = round(trigger / TRIGGER_FRACTION)
    if auto and temporary.threshold:
        trigger = working * temporary.threshold // 100

    if not window:
        asked_target = compaction.target_tokens or trigger // 3
    elif compaction.target_fraction:
        asked_target = int(window * compaction.target_fraction)
    else:
        asked_target = min(int(window * TARGET_FRACTION), int(trigger * TARGET_OF_TRIGGER))

    window_bytes = working * BYTES_PER_TOKEN
    default_ceiling = min(max(int(window_bytes * CEILING_SHARE), SMALLEST_CEILING), LARGEST_CEILING)
    known_budget = max(int(window_bytes * BUDGET_SHARE), min(window_bytes // 4, WORKING_BYTES))
    default_budget = max(known_budget if window else UNKNOWN_WINDOW_BUDGET, default_ceiling)
    if is_lean := results.aging_level == "lean":
        default_ceiling, default_budget = min(default_ceiling, WORKING_BYTES), min(default_budget, WORKING_BYTES)
    ceiling = results.ceiling_bytes or default_ceiling
    budget = results.total_budget_bytes or default_budget
    return Policy(
        window=window,
        window_source=window_source,
        working_window=working,
        reserve=min(working // RESERVE_DIVISOR, LARGEST_RESERVE),
        trim_at=0 if is_lean else int(working * TRIM_LEVELS[results.aging_level]),
        is_lean=is_lean,
        trigger=trigger,
        target=asked_target if asked_target < trigger else trigger // 3,
        asked_target=asked_target,
        word_cap=compaction.summary_word_cap,
        retained_turns=compaction.retained_user_turns,
        ceiling_bytes=min(ceiling, budget),
        asked_ceiling_bytes=ceiling,
        budget_bytes=budget,
        budget_is_set=results.total_budget_bytes is not None,
        stub_after_turns=results.stub_after_turns,
        auto=auto,
        strategy=temporary.strategy or compaction.strategy,
        mode=compaction.mode,
        notify=compaction.notify,
    )
