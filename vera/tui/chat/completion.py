"""The menu over the composer that completes `/` commands and `@` files."""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct
from textual.content import Content
from textual.widgets import Static
from textual.worker import Worker

from vera.text import one_line
from vera.tui.chat.composer import Composer
from vera.tui.text import MUTED

ROWS = 8
LONGEST_ABBREVIATION = 60
_MENTION = re.compile(r"(?<!\S)@\S*$")


class Suggestion(Struct, frozen=True):
    text: str
    note: str = ""


class FileIndex:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        ordered = sorted((path for path in paths if path.isprintable()), key=lambda path: (len(path), path))
        self._paths = [(f"/{path.lower()}", path) for path in ordered]

    @classmethod
    def of(cls, folder: Path) -> "FileIndex":
        from vera.tools.files.listing import list_files

        return cls(list_files(folder))

    def matching(self, query: str, count: int) -> list[str]:
        """Paths with a name that starts so, then those that hold it anywhere; short paths first.

        Failing those, the query is taken as an abbreviation that begins with a name: `scart` for `src/cart.py`.
        """
        query = query.lower().removeprefix("./")
        start = f"/{query}"
        starting = (path for key, path in self._paths if start in key)
        holding = (path for key, path in self._paths if query in key and start not in key)
        return list(islice(chain(starting, holding), count)) or list(islice(self._abbreviated(query), count))

    def _abbreviated(self, query: str) -> Iterator[str]:
        if 0 < len(query) <= LONGEST_ABBREVIATION:
            first, *rest = map(re.escape, query)
            fits = re.compile(f"/{first}" + "".join(f"[^{letter}]*+{letter}" for letter in rest)).search
            yield from (path for key, path in self._paths if fits(key))


class Completion(Static):
    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self.display = False
        self._commands: Callable[[], list[Suggestion]] = list
        self._folder: Path | None = None
        self._composer = composer
        self._files = FileIndex()
        self._listing: Worker[None] | None = None
        self._word = ""
        self._suggestions: list[Suggestion] = []
        self._index = 0

    def follow(self, folder: Path, commands: Callable[[], list[Suggestion]]) -> None:
        self._folder, self._commands = folder, commands

    @property
    def line_count(self) -> int:
        return min(len(self._suggestions), ROWS)

    @property
    def is_complete(self) -> bool:
        """Whether the highlighted suggestion is what has been typed already."""
        return self._suggestions[self._index].text == self._word

    @property
    def is_command(self) -> bool:
        return self._word.startswith("/")

    def suggest(self) -> None:
        """Offer suggestions for the word before the cursor."""
        before, was_mention = self._composer.before_cursor, self._word.startswith("@")
        if before.startswith("/") and before == self._composer.text:
            fitting = (
                suggestion for suggestion in self._commands() if suggestion.text.lower().startswith(before.lower())
            )
            self._offer(before, sorted(fitting, key=lambda suggestion: suggestion.text != before))
        elif mention := _MENTION.search(before):
            paths = self._files.matching(mention[0][1:], 5 * ROWS)
            self._offer(mention[0], [Suggestion(f'@"{path}"' if " " in path else f"@{path}") for path in paths])
            if not was_mention and self._folder and (not self._listing or self._listing.is_finished):
                self._listing = self.run_worker(self._list_files(self._folder))
        else:
            self.close()

    async def _list_files(self, folder: Path) -> None:
        """Files come and go, so each mention lists them anew; the last list answers meanwhile."""
        self._files = await asyncio.to_thread(FileIndex.of, folder)
        if self._word.startswith("@") and not self._index:
            self.suggest()

    def close(self) -> None:
        self._offer("", [])

    def _offer(self, word: str, suggestions: list[Suggestion]) -> None:
        self._word = word
        if suggestions or self._suggestions:
            self._suggestions, self._index = suggestions, 0
            self.display = bool(suggestions)
            self._draw()

    def move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._suggestions)
        self._draw()

    def accept(self) -> None:
        row, column = self._composer.cursor_location
        self._composer.type(self._suggestions[self._index].text + " ", (row, column - len(self._word)))
        self.close()

    def _draw(self) -> None:
        first = max(0, self._index - ROWS + 1)
        column = max((len(suggestion.text) for suggestion in self._suggestions), default=0) + 2
        rows = (
            Content.assemble(
                ("› " if n == self._index else "  ", "$primary"),
                (one_line(suggestion.text, 300).ljust(column), "bold $primary" if n == self._index else ""),
                (one_line(suggestion.note, 300), MUTED),
            )
            for n, suggestion in enumerate(self._suggestions[first : first + ROWS], first)
        )
        self.update(Content("\n").join(rows))
