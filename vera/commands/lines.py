"""Where a line that the user submits goes: to a slash command, to the shell, or to the model."""

from collections.abc import Callable

from vera.agent.session import Session
from vera.commands.outcomes import Outcome
from vera.commands.registry import is_command, run_command
from vera.errors import VeraError
from vera.messages.tooling import Prompt


def submit_line(session: Session, prompt: Prompt, shown: str, carry_out: Callable[[Outcome], None]) -> None:
    """Returns at once. `shown` is the text with its pastes folded: what a paste holds is never a command."""

    async def command() -> bool:
        try:
            if outcome := await run_command(session, prompt.text):
                carry_out(outcome)
        except VeraError as error:
            session.notify(str(error), "error")
        return True

    if is_command(shown):
        session.start_work(command)
    elif shown.startswith("!") and not shown.startswith(("![", "!!")):
        session.submit_shell(prompt.text[1:].strip())
    else:
        session.submit(prompt)
