"""/jobs: background commands, to read, open to the browser, or stop."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.commands.jobs import NO_JOBS, STOPPED_BY_USER, open_to_browser, state_of, where_it_listens
from vera.text import one_line
from vera.tools.shell.jobs import Job
from vera.tui.screens.base import bind
from vera.tui.screens.page import PageScreen
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, cell, lines, plain

_LAST_LINES = 8


class JobsScreen(Picker[Job, None]):
    BINDINGS: ClassVar[list[BindingType]] = [bind("s,delete", "stop"), bind("o", "open")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Jobs")
        self.set_interval(1, self.reload)

    def options(self, typed: str) -> Sequence[Job]:
        return self.session.jobs.all[::-1]

    def draw(self, option: Job, width: int) -> Content:
        return Content.assemble(
            cell(str(option.id), 9, MUTED),
            cell(one_line(option.title, 200), width - 31, MUTED if option.status else ""),
            cell(state_of(option), 22, MUTED if option.status else "$success", "right"),
        )

    def explain(self, option: Job) -> Content:
        width = max(min(self.size.width, 110) - 5, 20)
        last = option.command.capture.latest().splitlines()[-_LAST_LINES:] or ["No output yet."]
        output = [plain(line.expandtabs(4), MUTED).truncate(width, ellipsis=True) for line in last]
        where = where_it_listens(option)
        return lines(plain(f"{where}\n", "$accent"), *output) if where else lines(*output)

    def empty(self) -> str:
        return NO_JOBS

    def aside(self) -> Content:
        return self.position()

    def keys(self) -> dict[str, str]:
        if not self.shown:
            return {"Esc": "close"}
        job, keys = self.shown[self.rows.cursor], {"↑↓": "move", "Enter": "log"}
        if job.ports and job.is_opened:
            keys["o"] = "close to browser"
        elif job.ports and not job.is_reachable:
            keys["o"] = "open to browser"
        if not job.status:
            keys["s"] = "stop"
        return keys | {"Esc": "close"}

    async def choose(self, option: Job) -> None:
        await self.app.push_screen(PageScreen(option.name, f"{option.log}\n\n{option.command.capture.latest()}"))

    async def action_stop(self) -> None:
        if (job := await self.highlighted()) and not job.status:
            self.say("")
            await self.session.jobs.stop(job, STOPPED_BY_USER)

    async def action_open(self) -> None:
        if not (job := await self.highlighted()) or "o" not in self.keys():
            return
        if job.is_opened:
            self.session.runner.open_to_host(job, False)
            self.say("")
        else:
            self.say(open_to_browser(self.session, job))
        self.reload()
