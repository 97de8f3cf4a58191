"""How every front end words the end of a turn."""

from vera.messages.entries import TurnEndEntry, TurnOutcome
from vera.text import plural

_OUTCOMES: dict[TurnOutcome, str] = {"failed": "failed", "stopped": "stopped", "limited": "limit reached"}


def dollars(cost: float, *, estimated: bool) -> str:
    amount = f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"
    return f"~{amount}" if estimated else amount


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def turn_line(entry: TurnEndEntry) -> str:
    """Says so when nothing changed, since a model may claim otherwise."""
    changed = f"{plural(entry.files, 'file')} changed, +{entry.added:,} −{entry.removed:,}"
    facts = (
        _OUTCOMES.get(entry.outcome),
        changed if entry.files else "no files changed",
        duration(max(entry.seconds, 1)),
        dollars(entry.cost, estimated=entry.cost_estimated) if entry.cost else None,
    )
    return " · ".join(filter(None, facts))
