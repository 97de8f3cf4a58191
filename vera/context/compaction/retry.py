"""Summaries that could not be made. The notices in the log are the only memory of them, so a resume forgets none."""

from vera.context.compaction.cut import NoRoom, NothingToCompact
from vera.context.state import ContextState
from vera.errors import VeraError
from vera.messages.entries import CompactionEntry, NoticeEntry

CANNOT_RUN = "Could not summarize: "
MODEL_FAILED = "Could not summarize the earlier messages: "
FALLBACK = "LLM summary unavailable - falling back to mechanical compaction."
RETRY_GROWTH = 0.04  # the share of the window that must be added before a failed summary is tried again


class SummaryRetry:
    def __init__(self, state: ContextState) -> None:
        self._state = state

    def _latest(self, *, since: tuple[str, ...]) -> NoticeEntry | None:
        """The last failure, unless a compaction by one of these methods came after it."""
        for entry in reversed(self._state.conversation.live):
            if isinstance(entry, CompactionEntry) and entry.method in since:
                return None
            if isinstance(entry, NoticeEntry) and entry.failure == "summary":
                return entry
        return None

    def _model_failure(self) -> NoticeEntry | None:
        latest = self._latest(since=("summary", "mechanical"))
        is_current = latest and latest.text.startswith(MODEL_FAILED) and latest.model == self._summary_model()
        return latest if is_current else None

    def is_too_soon_to_retry(self) -> bool:
        if (failure := self._model_failure()) is None:
            return False
        added = sum(item.tokens for item in self._state.projection.items if item.id > failure.id)
        return added < self._state.policy.share(RETRY_GROWTH)

    def note(self, error: VeraError, *, once: bool = False) -> None:
        """With `once`, a reason that was already given since the last summary is not given again."""
        text = (CANNOT_RUN if isinstance(error, NoRoom | NothingToCompact) else MODEL_FAILED) + str(error)
        latest = self._latest(since=("summary",)) if once else None
        if not latest or _without_figures(latest.text) != _without_figures(text):
            notice = NoticeEntry(text=text, level="warning", failure="summary", model=self._summary_model())
            self._state.conversation.append(notice)

    def note_fallback(self) -> None:
        if self._model_failure():
            self._state.conversation.append(NoticeEntry(text=FALLBACK, level="warning"))

    def _summary_model(self) -> str:
        return self._state.settings.config.compaction.model or self._state.model_ref


def _without_figures(text: str) -> str:
    return "".join(filter(str.isalpha, text))
