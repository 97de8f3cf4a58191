"""The text of /help, and the command palette."""

from textwrap import fill

from textual.command import CommandPalette

from vera.commands.registry import COMMANDS

WIDTH = 72  # what a page has room for on 80 columns
KEYS = {
    "Enter": "Send; during a turn, queue for its next step",
    "Ctrl+J": "Break the line",
    "/  @  !": "A command, a file, a shell command; Tab completes",
    "Up, Down": "Earlier messages and cleared drafts",
    "Ctrl+G": "Edit the draft in $EDITOR",
    "Escape": "Stop the turn or the compaction",
    "Shift+Tab": "Accept edits in this folder without asking: on or off",
    "PgUp, PgDn": "Scroll; Ctrl+Up and Ctrl+Down go by lines",
    "Ctrl+Home/End": "Go to the start or the end",
    "Ctrl+O, click": "Unfold all results, reasoning and receipts, or one of them",
    "Ctrl+F": "Search the transcript",
    "Drag": "Select and copy; with Shift, the terminal selects",
    "Ctrl+P": "Command palette",
    "Ctrl+C": "Stop the turn, or clear the draft; twice, quit",
    "Ctrl+D": "Quit, when the draft is empty",
    "Ctrl+Z": "Suspend to the shell",
}


def _table(rows: dict[str, str]) -> str:
    column = max(map(len, rows)) + 1
    lines = (f"{name:<{column}}{meaning}" for name, meaning in rows.items())
    return "\n".join(fill(line, WIDTH, subsequent_indent=" " * column) for line in lines)


def help_text() -> str:
    commands = {f"/{command.name} {command.usage}".strip(): command.summary for command in COMMANDS}
    return f"Commands\n\n{_table(commands)}\n\nKeys\n\n{_table(KEYS)}"


class CommandMenu(CommandPalette):
    DEFAULT_CSS = """
    CommandMenu { align-horizontal: center; }
    CommandMenu > Vertical { max-width: 72; margin-top: 2; }
    CommandMenu #--input, CommandMenu #--input.--list-visible { border: none; background: $surface; }
    CommandMenu #--results CommandList { border: none; background-tint: transparent; scrollbar-size-vertical: 1; }
    CommandMenu SearchIcon { display: none; }
    """
