"""Noticing that a model has fallen into writing the same thing over and over."""

_LONGEST_UNIT = 2000  # characters, as are the three below
_SHORTEST_PHRASE = 16
_PHRASE_SPAN = 2000
_DATA_SPAN = 50_000  # padding, rules and rows of equal values may rightly go on for long
_COPIES = 8
_PROBE = 40


def repeated_tail(text: str, *, is_prose: bool) -> int:
    """How many characters at the end of `text` only repeat what came before, if that is past all reason; else 0."""
    if len(text) < _PHRASE_SPAN or not (unit := _repeating_unit(text)):
        return 0
    span = max(unit * _COPIES, _PHRASE_SPAN if is_prose and unit >= _SHORTEST_PHRASE else _DATA_SPAN)
    return span - unit if _repeats(text, unit, span) else 0


def _repeating_unit(text: str) -> int:
    """The length of the shortest piece whose copies make up the end of `text`, or 0."""
    probe, end = text[-_PROBE:], len(text) - 1
    earliest = max(0, len(text) - _PROBE - _LONGEST_UNIT)
    while (found := text.rfind(probe, earliest, end)) >= 0:
        unit = len(text) - len(probe) - found
        if _repeats(text, unit, max(unit * _COPIES, _PHRASE_SPAN)):
            return unit
        end = found + len(probe) - 1
    return 0


def _repeats(text: str, unit: int, span: int) -> bool:
    return span <= len(text) and text.endswith(text[-span:-unit])
