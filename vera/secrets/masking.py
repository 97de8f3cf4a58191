"""The one step that takes secrets out of text before it is saved, shown or sent. A mask is never turned back."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from vera.config.settings import Settings
from vera.messages.tooling import ToolOutput
from vera.project import Project
from vera.secrets.known import KnownSecrets
from vera.secrets.scan import KEY_MARKER, LONGEST_KEY, secret_spans

MASK = "[secret masked]"
WRITES_MASK = (
    f"Nothing was done: {MASK} stands for a secret that you cannot see, and would be written in its place. "
    "Change only the text around it, with an edit that leaves it out, or ask the user."
)

_SHORTEST_GIVEN = 4
_LONGEST_OPEN_LINE = 2**16
_LONG_WORD = re.compile(r"(?!\.\.)[\w+/.-]{8,}")


def holds_mask(text: str) -> bool:
    return MASK in text


def adds_mask(before: str, after: str) -> bool:
    return after.count(MASK) > before.count(MASK)


def mask(text: str, known: Iterable[str] = ()) -> str:
    """Mask the `known` values, and whatever has the shape or the name of a secret. Every line keeps its number."""
    return _masked(text, frozenset(value for value in known if len(value) >= _SHORTEST_GIVEN))


def _masked(text: str, known: frozenset[str]) -> str:
    if len(text) < _SHORTEST_GIVEN or not (spans := secret_spans(text, known)):
        return text
    kept = zip((0, *(end for _, end in spans)), (*(start for start, _ in spans), len(text)), strict=True)
    return MASK.join(text[start:end] for start, end in kept)


class Masker:
    """Also knows the secrets of the configuration, the environment and the project's secret files."""

    def __init__(self, settings: Settings, project: Project | None = None) -> None:
        self._known = KnownSecrets(settings, project)

    def mask(self, text: str) -> str:
        return _masked(text, self._known.current())

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each part that `mask` replaces."""
        return secret_spans(text, self._known.current())

    def mask_output(self, output: ToolOutput) -> ToolOutput:
        if output.shows_secrets:
            self._known.learn(output.text)
            return output
        known = self._known.current()
        return replace(
            output,
            text=_masked(output.text, known),
            status=_masked(output.status, known),
            subject=_masked(output.subject, known),
            gist=_masked(output.gist, known),
            diff=_masked(output.diff, known),
            steps=tuple(_masked(step, known) for step in output.steps),
            spill=output.spill and replace(output.spill, tail=_masked(output.spill.tail, known)),
        )

    def stream(self) -> "MaskedStream":
        return MaskedStream(self._known)


class MaskedStream:
    """Masks text that arrives in pieces. It releases whole lines, as a secret may be split between two pieces."""

    def __init__(self, known: KnownSecrets) -> None:
        self._known = known
        self._open_line = ""
        self._open_key = ""  # the lines so far of a private key, by which its next lines are recognised

    def feed(self, text: str) -> str:
        text = self._open_line + text
        end = text.rfind("\n") + 1
        if len(text) - end > _LONGEST_OPEN_LINE:
            end = self._safe_cut(text)
        lines, self._open_line = text[:end], text[end:]
        masked = self._mask(lines)
        self._open_key = _unfinished_key(self._open_key + lines)
        return masked

    def peek(self, more: str = "") -> str:
        """The line that is held back, followed by `more`, without a last word that may be the start of a secret."""
        masked = self._mask(self._open_line + more)
        last = _LONG_WORD.match(masked[::-1])
        return masked[: -last.end()] if last else masked

    def finish(self) -> str:
        rest, self._open_line = self._mask(self._open_line), ""
        return rest

    def _mask(self, text: str) -> str:
        if not text:
            return ""
        masked = _masked(self._open_key + text, self._known.current())
        return masked.split("\n", self._open_key.count("\n"))[-1]

    def _safe_cut(self, text: str) -> int:
        """A place near the end of a very long line where cutting changes nothing about what is masked."""
        known, reach = self._known.current(), LONGEST_KEY // 2
        for cut in range(len(text) - reach, len(text) - 4 * reach, -reach // 8):
            before, after = text[cut - reach : cut], text[cut : cut + reach]
            if _masked(before, known) + _masked(after, known) == _masked(before + after, known):
                return cut
        return len(text) - reach


def _unfinished_key(lines: str) -> str:
    """The end of `lines`, from the start of a private key that has not ended."""
    markers = list(KEY_MARKER.finditer(lines, max(len(lines) - LONGEST_KEY, 0)))
    is_open = markers and markers[-1][1] == "BEGIN" and lines.endswith("\n")
    return lines[markers[-1].start() :] if is_open else ""
