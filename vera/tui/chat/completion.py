"""The menu over the composer that completes `/` commands and `@` files."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from textual.content import Content
from textual.widgets import Static
from textual.worker import Worker

from vera.text import one_line
from vera.tui.chat.composer import Composer
from vera.tui.text import MUTED

ROWS = 8
LONGEST_ABBREVIATION = 60
_MENTION = re.compile(r"(?<!\S)@\S*$")


@dataclass(frozen=True, slots=True)
class Suggestion:
    text: str
    note: str = ""


class FileIndex:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        ordered = sorted((path for path in paths if path.isprintable()), key=lambda path: (len(path), path))
        self._paths = [(f"/{path.lower()}", path) for path in ordered]

    @classmethod
    def of(cls, folder: Path) -> "FileIndex":
        from vera.tools.files.walk import list_files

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
        self.commands: list[Suggestion] = []
        self.folder: Path | None = None
        self._composer = composer
        self._files = FileIndex()
        self._listing: Worker[None] | None = None
        self._word = ""
        self._choices: list[Suggestion] = []
        self._index = 0

    @property
    def is_complete(self) -> bool:
        """Whether the highlighted choice is what has been typed already."""
        return self._choices[self._index].text == self._word

    @property
    def is_command(self) -> bool:
        return self._word.startswith("/")

    def suggest(self) -> None:
        """Offer choices for the word before the cursor."""
        before, was_mention = self._composer.before_cursor, self._word.startswith("@")
        if before.startswith("/") and before == self._composer.text:
            fitting = (choice for choice in self.commands if choice.text.startswith(before))
            self._offer(before, sorted(fitting, key=lambda choice: choice.text != before))
        elif mention := _MENTION.search(before):
            paths = self._files.matching(mention[0][1:], 5 * ROWS)
            self._offer(mention[0], [Suggestion(f'@"{path}"' if " " in path else f"@{path}") for path in paths])
            if not was_mention and self.folder and (not self._listing or self._listing.is_finished):
                self._listing = self.run_worker(self._list_files(self.folder))
        else:
            self.close()

    async def _list_files(self, folder: Path) -> None:
        """Files come and go, so each mention lists them anew; the last list answers meanwhile."""
        self._files = await asyncio.to_thread(FileIndex.of, folder)
        if self._word.startswith("@") and not self._index:
            self.suggest()

    def close(self) -> None:
        self._offer("", [])

    def _offer(self, word: str, choices: list[Suggestion]) -> None:
        self._word = word
        if choices or self._choices:
            self._choices, self._index = choices, 0
            self.display = bool(choices)
            self._draw()

    def move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._choices)
        self._draw()

    def accept(self) -> None:
        row, column = self._composer.cursor_location
        text = self._choices[self._index].text + " "
        self._composer.replace(text, (row, column - len(self._word)), (row, column), maintain_selection_offset=False)
        self.close()

    def _draw(self) -> None:
        first = max(0, self._index - ROWS + 1)
        column = max((len(choice.text) for choice in self._choices), default=0) + 2
        rows = (
            Content.assemble(
                ("› " if n == self._index else "  ", "$primary"),
                (one_line(choice.text, 300).ljust(column * bool(choice.note)), "bold $primary" * (n == self._index)),
                (choice.note, MUTED),
            )
            for n, choice in enumerate(self._choices[first : first + ROWS], first)
        )
        self.update(Content("\n").join(rows))
