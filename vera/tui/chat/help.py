"""The text of /help."""

from textwrap import fill

from vera.agent.session import Session
from vera.commands.registry import COMMANDS, commands_for
from vera.text import one_line

WIDTH = 72  # what a page has room for on 80 columns
KEYS = {
    "Enter": "Send; during a turn, queue for its next step",
    "Ctrl+J": "Break the line",
    "/  @  !": "A command, a file, a shell command; Tab completes",
    "Up, Down": "Earlier messages and drafts; Up takes back what is queued",
    "Ctrl+G": "Edit the draft in $EDITOR",
    "Escape": "Stop the turn or the compaction",
    "Shift+Tab": "The next mode: ask, edits or plan",
    "PgUp, PgDn": "Scroll; Ctrl+Up and Ctrl+Down go by lines",
    "Ctrl+Home/End": "Go to the start or the end",
    "Tab, click": "Open one result, reasoning or receipt; Up and Down choose",
    "Ctrl+O": "Unfold all of them, or fold them again",
    "Ctrl+T": "A question, a diff or the chosen row on the full screen",
    "Ctrl+F": "Search the transcript",
    "Drag": "Select and copy; with Shift, the terminal selects",
    "Ctrl+P": "Command palette",
    "Ctrl+C": "Stop the turn, or clear the draft; twice, quit",
    "Ctrl+D": "Quit, when the draft is empty",
    "Ctrl+Z": "Suspend to the shell",
}


def _table(rows: dict[str, str]) -> str:
    column = min(max(map(len, rows)) + 1, WIDTH // 2)
    lines = (f"{name:<{column - 1}} {meaning}" for name, meaning in rows.items())
    return "\n".join(fill(line, WIDTH, subsequent_indent=" " * column) for line in lines)


def help_text(session: Session) -> str:
    built_in = {f"/{command.name} {command.usage}".strip(): command.summary for command in COMMANDS}
    own = {f"/{command.name}": one_line(command.summary, 150) for command in commands_for(session)[len(COMMANDS) :]}
    sections = {"Commands": built_in, "Keys": KEYS, "Your commands and skills": own}
    return "\n\n".join(f"{title}\n\n{_table(rows)}" for title, rows in sections.items() if rows)
