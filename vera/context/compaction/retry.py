"""Summaries that could not be made. The notices in the log are the only memory of them, so a resume forgets none."""

from traceback import extract_tb
from typing import Literal

from vera.context.compaction.room import NoRoom, NothingToCompact
from vera.context.compaction.tuning import RETRY_GROWTH
from vera.context.state import ContextState
from vera.errors import VeraError
from vera.messages.entries import CompactionEntry, NoticeEntry

FALLBACK = "LLM summary unavailable - falling back to mechanical compaction."


def _cause(error: Exception) -> Literal["model", "no_room", "nothing_to_compact"]:
    if isinstance(error, NoRoom):
        return "no_room"
    return "nothing_to_compact" if isinstance(error, NothingToCompact) else "model"


def _reason(error: Exception) -> str:
    if isinstance(error, VeraError):
        return str(error)
    # Only Vera's own errors are known to be free of keys, so of any other the text is left out.
    return f"an unexpected {type(error).__name__} in {extract_tb(error.__traceback__)[-1].name}()"


class SummaryRetry:
    def __init__(self, state: ContextState) -> None:
        self._state = state

    def _latest(self, *, since: tuple[str, ...]) -> NoticeEntry | None:
        """The last failure, unless a compaction by one of these methods came after it."""
        for entry in reversed(self._state.conversation.live):
            if isinstance(entry, CompactionEntry) and entry.method in since:
                return None
            if isinstance(entry, NoticeEntry) and entry.cause:
                return entry
        return None

    def _model_failure(self) -> NoticeEntry | None:
        latest = self._latest(since=("summary", "mechanical"))
        return latest if latest and latest.cause == "model" and latest.model == self._summary_model() else None

    def is_too_soon_to_retry(self) -> bool:
        if (failure := self._model_failure()) is None:
            return False
        added = sum(item.tokens for item in self._state.projection.items if item.id > failure.id)
        return added < self._state.policy.share(RETRY_GROWTH)

    def note(self, error: Exception, *, once: bool = False) -> None:
        """With `once`, a cause that was already given since the last summary is not given again."""
        cause = _cause(error)
        if once and (latest := self._latest(since=("summary",))) and latest.cause == cause:
            return
        text = f"Could not summarize{' the earlier messages' if cause == 'model' else ''}: {_reason(error)}"
        notice = NoticeEntry(text=text, level="warning", failure="summary", cause=cause, model=self._summary_model())
        self._state.conversation.append(notice)

    def note_fallback(self) -> None:
        if self._model_failure():
            self._state.conversation.append(NoticeEntry(text=FALLBACK, level="warning"))

    def _summary_model(self) -> str:
        return self._state.settings.config.compaction.model or self._state.model_ref
