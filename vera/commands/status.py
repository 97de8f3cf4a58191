"""/status, and the lines about a session that other text views share."""

from vera.agent.session import Session
from vera.commands.outcomes import Say
from vera.providers.habits import describe_habit


def context_use(session: Session) -> str:
    policy, figure = session.policy, session.context.request_tokens()
    if policy.window:
        return (
            f"{figure:,} of {policy.window:,} tokens ({figure / policy.window:.0%}); window from {policy.window_source}"
        )
    return f"{figure:,} tokens; the window is unknown"


def auto_compact_state(session: Session) -> str:
    policy, temporary = session.policy, session.settings.temporary
    how = policy.strategy if policy.strategy == "llm" else f"mechanical, {policy.mode}"
    state = f"on ({how}) at {policy.trigger / policy.working_window:.0%}, {policy.trigger:,} tokens"
    overrides = (
        temporary.auto is not None and f"--auto-{'on' if temporary.auto else 'off'}",
        temporary.strategy and f"--strategy {temporary.strategy}",
        temporary.threshold and f"--threshold {temporary.threshold}",
    )
    given = ", ".join(flag for flag in overrides if isinstance(flag, str))
    return (state if policy.auto else "off") + (f"; until Vera exits: {given}" if given else "")


def spending(session: Session) -> str:
    spend = session.spend()
    parts = [f"{spend.input:,} tokens in, {spend.output:,} out"]
    if spend.cache_hit is not None:
        parts.append(f"{spend.cache_hit:.0%} from cache")
    if spend.cost is not None:
        parts.append(f"${spend.cost:.4f}{' (estimated)' if spend.estimated else ''}")
    return "; ".join(parts)


async def status(session: Session, _: str) -> Say:
    if not session.approves_all:
        await session.runner.start()
    habit = describe_habit(session.settings.paths, session.model.ref) if session.model else ""
    rows = {
        "Model": session.model.ref if session.model else "none; choose one with /model",
        "Learnt": f"The model {habit}" if habit else "",
        "Folder": str(session.folder),
        "Project": "" if session.project.root == session.project.folder else str(session.project.root),
        "Mode": "everything is approved (--yes)" if session.approves_all else session.mode,
        "Sandbox": "none (--yes)" if session.approves_all else session.runner.status(),
        "Conversation": session.conversation.id,
        "Context": context_use(session),
        "Auto-compact": auto_compact_state(session),
        "Spent": spending(session),
    }
    return Say("\n".join(f"{name:<14}{value}" for name, value in rows.items() if value))
