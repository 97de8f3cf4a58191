"""The screens as plain text, for the front ends that have none."""

from vera.agent.session import Session
from vera.commands.diff import diff_text
from vera.commands.jobs import listing
from vera.commands.mcp import server_lines
from vera.commands.outcomes import Open, Outcome, Preview, Quit, Send
from vera.commands.permissions import permission_lines
from vera.commands.registry import commands_for
from vera.commands.settings import override_lines
from vera.commands.status import context_use, spending
from vera.config.units import round_size
from vera.errors import UsageError
from vera.text import one_line


def _context(session: Session) -> list[str]:
    report = session.context.report()
    policy = report.policy
    sizes = report.categories | {"Reserve": report.reserve, "Free": report.free}
    return [
        f"Context: {context_use(session)}",
        f"Trims at {policy.trim_at:,} tokens and summarizes at {policy.trigger:,}",
        "",
        *(f"{name:<18}{tokens:>11,}{tokens / policy.working_window:>6.0%}" for name, tokens in sizes.items()),
        *(f"MCP {name}: {tokens:,} of the tool results" for name, tokens in report.servers.items()),
        "",
        f"Pins: {report.pinned:,} of {report.pin_limit:,} tokens",
        f"Spent: {spending(session)}",
        *(["", "Largest items"] if report.largest else []),
        *(f"{row.tokens:>9,}  #{row.id} {row.label[:60]}" for row in report.largest[:10]),
    ]


def _opened(session: Session, view: str) -> list[str]:
    match view:
        case "context":
            return _context(session)
        case "settings":
            return override_lines(session)
        case "resume":
            return [
                f"{item.id}  {round_size(item.size()):>5}  {'-p ' if item.headless else ''}{item.title()[:60]}"
                for item in session.store.listings()
            ]
        case "help":
            return [
                f"{f'/{command.name} {command.usage}':<25} {one_line(command.summary, 100)}"
                for command in commands_for(session)
            ]
        case "permissions":
            return permission_lines(session)
        case "jobs":
            return [listing(session)]
        case "mcp":
            return server_lines(session)
        case "model":
            return [session.active_model().ref]
        case "effort":
            return [session.settings.config.effort or "default"]
    raise UsageError(f"/{view} needs the screen. Run vera in a terminal.")


async def as_text(session: Session, outcome: Outcome) -> str:
    match outcome:
        case Open(view="diff", argument=scope):
            return await diff_text(session, scope)
        case Open(view=view):
            return "\n".join(_opened(session, view))
        case Preview():
            lines = [f"Preview, not applied: {outcome.before:,} → {outcome.after:,} tokens"]
            lines += [*(f"Goes:  {line}" for line in outcome.goes), *(f"Stays: {line}" for line in outcome.stays)]
            return "\n\n".join(filter(None, ("\n".join(lines), outcome.summary, outcome.ledger)))
        case Quit() | Send():
            return ""
    return outcome.text
