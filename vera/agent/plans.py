"""What the model is told about plan mode. It goes at the end of the history, so the cached prefix stays as it is."""

from collections.abc import Sequence

from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, TurnEndEntry, UserEntry
from vera.messages.tooling import WorkMode

ACCEPTED = "Carry out the plan."
ACCEPTED_AS_EDITED = "I have edited the plan. Carry it out as pinned."

_BEGUN = (
    "Plan mode is on: nothing can be changed. Look at what you need, then answer with a plan for the user to accept: "
    "the steps, the files that each changes, and how you will check the result. Ask first if something is unclear."
)
_ENDED = "Plan mode is off: files can be changed again."


def _last_told(live: Sequence[Entry]) -> UserEntry | None:
    notes = (entry for entry in reversed(live) if isinstance(entry, UserEntry) and entry.origin == "vera")
    return next((note for note in notes if note.text in (_BEGUN, _ENDED)), None)


def mode_reminder(mode: WorkMode, live: Sequence[Entry]) -> str | None:
    """What the model still has to hear for it to know the mode."""
    told = _last_told(live)
    if told is None or told.text == _ENDED:
        return _BEGUN if mode == "plan" else None
    if mode != "plan":
        return _ENDED
    was_summarized = any(isinstance(entry, CompactionEntry) and entry.upto > told.id for entry in live)
    return _BEGUN if was_summarized else None


def proposed_plan(live: Sequence[Entry]) -> AssistantEntry | None:
    """The answer to the latest turn, if the model gave it while planning."""
    latest = (entry for entry in reversed(live) if isinstance(entry, AssistantEntry | TurnEndEntry))
    match next(latest, None), next(latest, None), _last_told(live):
        case TurnEndEntry(outcome="answered"), AssistantEntry() as answer, UserEntry(text=text) if text == _BEGUN:
            return answer
    return None
