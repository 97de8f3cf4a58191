"""The edit tool."""

from typing import Annotated, Any, ClassVar

from msgspec import Struct

from vera.messages.tooling import ToolOutput
from vera.text import plural
from vera.tools.action import Action, ToolError
from vera.tools.files.change import Change, as_text, current_bytes, existing_bytes, planned
from vera.tools.files.content import Splice, differences
from vera.tools.files.lines import count_lines
from vera.tools.files.masks import changed_as_seen
from vera.tools.files.passages import closest, fitted, occurrences, runs_of, several_places
from vera.tools.files.paths import PathArgument
from vera.tools.files.write import write_action
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Target, Workspace
from vera.validation import Also


def _names(word: str) -> Also:
    return Also(*(word + ending for ending in ("_string", "String", "_str", "_text", "Text")))


class Replacement(Arguments, frozen=True, kw_only=True):  # so that a path is listed before these
    old: Annotated[str, _names("old")]
    new: Annotated[str, _names("new")]
    replace_all: Annotated[bool, Also("replaceAll", "allow_multiple")] = False
    expected_replacements: Count = 0


class EditArguments(Replacement, frozen=True):
    unlisted: ClassVar[frozenset[str]] = frozenset({"expected_replacements", "further", "remark"})

    path: PathArgument
    further: Annotated[tuple[Replacement, ...], Also("edits")] = ()
    remark: Annotated[str, Also("instruction", "description", "explanation")] = ""

    @classmethod
    def translated(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Some agents give a list, `edits`, in place of `old` and `new`."""
        match given:
            case {"edits": [dict(first), *further]} if given.keys().isdisjoint(first):
                return given | first | {"edits": further}
        return given


def _prepare(workspace: Workspace, arguments: EditArguments) -> Action:
    target = workspace.locate(arguments.path)
    return planned(workspace, target, lambda: _edit(workspace, target, [arguments, *arguments.further]))


EDIT = Tool(
    "edit",
    "Replace old with new in a file. old must match exactly one place; keep it short.",
    EditArguments,
    _prepare,
    kind="edit",
    other_names=("edit_file", "editfile", "replace", "str_replace", "search_replace", "multiedit", "multi_edit"),
)


def _edit(workspace: Workspace, target: Target, replacements: list[Replacement]) -> Action:
    """Several replacements are made one after another, and all or none of them."""
    if len(replacements) == 1 and not replacements[0].old and not current_bytes(target):
        return write_action(workspace, target, replacements[0].new)
    before = after = existing_bytes(workspace, target)
    for number, replacement in enumerate(replacements, 1):
        file = as_text(target, after)
        edit = _Edit(file.taken(replacement.old), file.taken(replacement.new), replacement)
        try:
            after = changed_as_seen(workspace, target, file, edit.old, edit.splices)
        except ToolError as error:
            if len(replacements) == 1:
                raise
            raise ToolError(f"No edit was made, as edit {number} failed: {error}") from None
    if len(replacements) == 1:
        report = ToolOutput(f"Edited {target.name}{edit.remark}.", span=edit.span)
    else:
        report = ToolOutput(f"Edited {target.name} ({len(replacements)} edits).")
    return Change(workspace, target, before, after).checked().action(report)


class _Edit(Struct):
    """Works out one replacement, and keeps what there is to report of it."""

    old: str
    new: str
    options: Replacement
    remark: str = ""
    span: tuple[int, int] | None = None

    def splices(self, text: str) -> list[Splice]:
        old, new, expected = self.old, self.new, self.options.expected_replacements
        if not old:
            raise ToolError('"old" is empty. To add text, give a line next to it as "old", and both as "new".')
        if old == new:
            raise ToolError(
                '"old" and "new" are the same. Give the text as it is in "old", and as it should be in "new".'
            )
        if not (count := text.count(old)) and expected <= 1:
            return self._despite_whitespace(text)
        if expected and count != expected:
            raise ToolError(f'"old" matches {plural(count, "place")}, not the {expected} expected.')
        if count > 1 and (self.options.replace_all or expected):
            return self._everywhere(text)
        if places := several_places(text.count("\n", 0, place) + 1 for place in occurrences(text, old)):
            raise ToolError(
                f'"old" matches {max(count, 2):,} places ({places}). '
                "Add nearby text to single one out, or set replace_all to change them all."
            )
        return self._at(text, text.index(old), old, new)

    def _at(self, text: str, place: int, old: str, new: str) -> list[Splice]:
        first = text.count("\n", 0, place) + 1
        self.span = first, first + max(count_lines(new), 1) - 1
        return differences(old, new, place)

    def _everywhere(self, text: str) -> list[Splice]:
        each, splices, place = differences(self.old, self.new), [], 0
        while (place := text.find(self.old, place)) >= 0:
            splices += [Splice(place + start, place + stop, new) for start, stop, new in each]
            place += len(self.old)
        self.remark = f" in {text.count(self.old):,} places"
        return splices

    def _despite_whitespace(self, text: str) -> list[Splice]:
        """Whole lines that differ from `old` only in indentation or trailing space."""
        lines, old = text.removesuffix("\n").split("\n"), self.old.removesuffix("\n").split("\n")
        new = (self.new.removesuffix("\n") if self.old.endswith("\n") else self.new).split("\n")
        if places := several_places(index + 1 for index in runs_of(old, lines, str.strip)):
            raise ToolError(f'"old" matches only if whitespace is ignored, and then at {places}. Copy it exactly.')
        first = next(runs_of(old, lines, str.strip), None) if self.old.strip() else None
        found = [] if first is None else lines[first : first + len(old)]
        if not found or (wanted := fitted(old, new, found)) is None:
            raise ToolError(f'"old" was not found. {self._likely_cause(text)}{closest(text, self.old)}')
        if wanted == found:
            raise ToolError(
                f'The file differs from "old" in whitespace, and needs no such edit. {closest(text, self.old)}'
            )
        place, passage = sum(len(line) + 1 for line in lines[:first]), "\n".join(found)
        if not self.new and self.old.endswith("\n") and text.startswith("\n", place + len(passage)):
            passage += "\n"
        self.remark = '; "old" differed from the file in whitespace, and "new" was indented to fit'
        return self._at(text, place, passage, "\n".join(wanted))

    def _likely_cause(self, text: str) -> str:
        if r"\n" in self.old and self.old.replace(r"\n", "\n") in text:
            return "It has a backslash and an n where the file has a line end. "
        new = self.new.strip().split("\n")
        if any(new) and next(runs_of(new, text.split("\n"), str.strip), None) is not None:
            return 'The file already holds "new", so it may need no edit. '
        return ""
