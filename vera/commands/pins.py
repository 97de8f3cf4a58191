"""/pin and /unpin."""

from vera.agent.session import Session
from vera.commands.outcomes import Say
from vera.errors import UsageError
from vera.text import encodable, one_line


def _listed(session: Session) -> str:
    return "\n".join(f"{number}. {one_line(pin.text, 70)}" for number, pin in enumerate(session.context.pins, 1))


async def pin(session: Session, text: str) -> Say:
    if text:
        session.context.pin(encodable(text))
    elif messages := session.rewind_points():
        if all(other.target != messages[-1].id for other in session.context.pins):
            session.context.pin(messages[-1].text, messages[-1].id)
    else:
        raise UsageError("There is no message to pin yet. /pin TEXT pins any text.")
    report = session.context.report()
    return Say(f"Pinned. Pins hold {report.pinned:,} of the {report.pin_limit:,} tokens they may.\n{_listed(session)}")


async def unpin(session: Session, which: str) -> Say:
    pins = session.context.pins
    if not pins:
        raise UsageError("Nothing is pinned.")
    numbered = {str(number): [pin] for number, pin in enumerate(pins, 1)} | {"": pins[-1:], "all": pins}
    chosen = numbered.get(which) or [pin for pin in pins if which.casefold() in pin.text.casefold()]
    if len(chosen) != 1 and which != "all":
        raise UsageError(f"/unpin takes a number, words from one pin, or all. The pins:\n{_listed(session)}")
    for pin in chosen:
        session.context.unpin(pin)
    return Say("\n".join(f"Unpinned: {one_line(pin.text, 66)}" for pin in chosen))
