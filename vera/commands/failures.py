"""/failure-report: what went wrong with models and summaries, in a form that is safe to share."""

import platform
import re
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from vera import __version__
from vera.agent.session import Session
from vera.commands.export import fenced
from vera.commands.outcomes import Show
from vera.commands.settings import rows_of
from vera.commands.status import auto_compact_state, context_use
from vera.files import private_folder, replace_file
from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, NoticeEntry, PinEntry, ResultEntry, UserEntry
from vera.secrets.masking import MASK
from vera.text import clean

LATEST = 30
REMOVED = "[removed]"
_WORD = re.compile(r"\w+")
_RUN = 3  # words in a row that make a quotation


def _said(entry: Entry) -> Iterator[str]:
    if isinstance(entry, UserEntry | AssistantEntry | ResultEntry | PinEntry):
        yield entry.text
    if isinstance(entry, UserEntry):
        yield from (part.text for part in entry.attachments)
    elif isinstance(entry, AssistantEntry):
        yield from (entry.reasoning, *(call.arguments for call in entry.calls))
    elif isinstance(entry, CompactionEntry):
        yield entry.summary


class _Unquoter:
    """Servers quote requests in their errors, so whatever an error shares with the conversation is removed."""

    def __init__(self, session: Session) -> None:
        self._mask = session.masker.mask
        self._private = [str(session.project.root), str(Path.home())]
        texts = [session.context.instructions, *(t for e in session.conversation.entries for t in _said(e))]
        corpus = "".join(f"\n {' '.join(_WORD.findall(text))} \n" for text in texts)
        self._holds = cache(corpus.__contains__)

    def __call__(self, text: str) -> str:
        text = self._mask(clean(text)).replace(MASK, REMOVED)
        for private in self._private:
            text = text.replace(private, REMOVED) if len(private) > 1 else text
        text = re.sub(r"\\[nrt]", " ", text)
        words = list(_WORD.finditer(text))
        quoted: set[int] = set()
        for start in range(len(words)):
            for length in range(1, min(_RUN, len(words) - start) + 1):
                if self._is_quoted([word[0] for word in words[start : start + length]]):
                    quoted.update(range(start, start + length))
        for index in sorted(quoted, reverse=True):
            if index + 1 in quoted:
                text = text[: words[index].start()] + text[words[index + 1].start() :]
            else:
                text = text[: words[index].start()] + REMOVED + text[words[index].end() :]
        return text

    def _is_quoted(self, words: list[str]) -> bool:
        phrase = " ".join(words)
        is_name = (
            len(words) == 1
            and len(phrase) >= 6
            and not (phrase.isalpha() and phrase.isascii() and phrase[1:].islower())
        )
        return self._holds(f" {phrase} " if len(words) == _RUN or is_name else f"\n {phrase} \n")


def _markdown(session: Session) -> str:
    failures = [entry for entry in session.conversation.entries if isinstance(entry, NoticeEntry) and entry.failure]
    overrides = ", ".join(f"{row.key} {row.value}" for row in rows_of(session) if row.is_set)
    lines = [
        "# Vera failure report\n",
        f"- Vera {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}",
        f"- Model: {session.model.ref if session.model else 'none'}",
        f"- Context: {context_use(session)}",
        f"- Auto-compact: {auto_compact_state(session)}",
        f"- Overrides: {overrides or 'none'}\n",
    ]
    if not failures:
        return "\n".join((*lines, "No failures are recorded in this conversation.\n"))
    unquoted = _Unquoter(session)
    lines.append(f"The latest {len(failures[-LATEST:])} of {len(failures)}. Keys and conversation text are removed.\n")
    for failure in failures[-LATEST:]:
        when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(failure.at))
        ours, colon, theirs = failure.text.partition(": ") if failure.failure == "summary" else ("", "", failure.text)
        lines.append(f"## {when}: {failure.failure} failure, {failure.model or 'no model'}\n")
        lines.append(fenced(ours + colon + unquoted(theirs)) + "\n")
    return "\n".join(lines)


async def failure_report(session: Session, _: str) -> Show:
    report = _markdown(session)
    path = session.settings.paths.data_folder / "reports" / f"failure-report-{session.conversation.id}.md"
    try:
        private_folder(path.parent)
        replace_file(path, report.encode(errors="replace"))
    except OSError as error:
        return Show("Failure report", f"Could not save {path}: {error.strerror}\n\n{report}")
    return Show("Failure report", f"Saved to {path}\n\n{report}")
