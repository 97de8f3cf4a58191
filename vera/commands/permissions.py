"""/permissions: the mode, and what "always" has granted."""

from vera.agent.session import Session
from vera.commands.outcomes import Open, Outcome, Say
from vera.errors import UsageError
from vera.text import plural

NO_GRANTS = 'Nothing is granted. Answering "always" at a prompt adds a grant.'

_MODES = {
    "ask": "Mode ask: edits, and commands that would change the project, ask first.",
    "edits": "Mode edits: edits in the project go ahead.",
    "plan": "Mode plan: nothing is changed, whatever was granted.",
}


def mode_line(session: Session) -> str:
    if session.approves_all and session.mode != "plan":
        return "Started with --yes: nothing asks, and there is no sandbox."
    return _MODES[session.mode]


def lifetime(is_kept: bool) -> str:
    return "this project" if is_kept else "this conversation"


def permission_lines(session: Session) -> list[str]:
    granted = session.permissions.granted
    kept = granted.for_project()
    rows = (f"{n:>2}  {lifetime(grant in kept):<17}  {grant.description}" for n, grant in enumerate(granted.all(), 1))
    return [mode_line(session), *(list(rows) or [NO_GRANTS])]


async def permissions(session: Session, argument: str) -> Outcome:
    if not argument:
        return Open("permissions")
    granted = session.permissions.granted
    grants = granted.all()
    choices = {str(number): (grant,) for number, grant in enumerate(grants, 1)} | {"all": grants}
    verb, _, which = " ".join(argument.lower().split()).partition(" ")
    if verb not in ("keep", "remove"):
        raise UsageError("/permissions takes keep or remove, then a grant's number or all.")
    if not grants:
        raise UsageError(NO_GRANTS)
    if which not in choices:
        raise UsageError(f"/permissions {verb} takes all, or a number up to {len(grants)}. /permissions lists them.")
    chosen = choices[which]
    for grant in chosen:
        if verb == "keep":
            granted.set_kept(grant, True)
        else:
            granted.remove(grant)
    what = chosen[0].description if len(chosen) == 1 else plural(len(chosen), "grant")
    return Say(f"Kept for this project: {what}." if verb == "keep" else f"Removed: {what}.")
