"""Where a line that the user submits goes: to a slash command, to the shell, or to the model."""

from collections.abc import Callable

from msgspec.structs import replace

from vera.agent.session import Session
from vera.commands.outcomes import Outcome, Send
from vera.commands.registry import is_command, run_command
from vera.errors import VeraError
from vera.messages.tooling import Prompt


def submit_line(session: Session, prompt: Prompt, carry_out: Callable[[Outcome], None]) -> None:
    """Returns at once. What a paste holds is never a command."""

    async def command() -> bool:
        try:
            match await run_command(session, prompt.text):
                case Send(prompt=made):
                    session.submit(made if prompt.typed is None else replace(made, typed=prompt.typed))
                case None:
                    pass
                case outcome:
                    carry_out(outcome)
        except VeraError as error:
            session.notify(str(error), "error")
        return True

    typed = prompt.text if prompt.typed is None else prompt.typed
    if typed.lstrip().startswith("/") and is_command(session, prompt.text):
        session.start_work(command)
    elif typed.startswith("!") and not prompt.text.startswith(("![", "!!")):
        session.submit_shell(prompt.text[1:].strip())
    else:
        session.submit(prompt)
