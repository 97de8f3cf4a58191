"""Adding a provider: which kind it is, then its address and key. The key is never shown."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.config.schema import Api
from vera.config.settings import Settings
from vera.errors import UsageError
from vera.providers.apis.registry import DIALECTS
from vera.providers.discovery import add_endpoint
from vera.providers.endpoints import HOSTED
from vera.tui.screens.base import BaseScreen, bind
from vera.tui.screens.picker import Picker
from vera.tui.screens.widgets import Field, Paragraph, caught_up
from vera.tui.text import MUTED, cell, plain

HINTS = {"Name": "One word, such as work. A name in use is replaced", "Address": "Such as http://127.0.0.1:8080/v1"}
Kind = tuple[str, Api]  # the name of a hosted provider, or empty, and the API


class EndpointScreen(Picker[Kind, None]):
    def __init__(self, session: Session, on_added: Callable[[str], None]) -> None:
        super().__init__(session, "Model", "Add")
        self._added = on_added

    def options(self, typed: str) -> Sequence[Kind]:
        return [*(("", api) for api in DIALECTS), *((name, api) for name, (api, _) in HOSTED.items())]

    def draw(self, option: Kind, width: int) -> Content:
        name, api = option
        if name:
            return cell(f"Key for {name}", 30) + plain(HOSTED[name][1].split("/")[2], MUTED)
        return cell(f"Endpoint: {api}", 30) + plain(DIALECTS[api].summary, MUTED)

    async def choose(self, option: Kind) -> None:
        self.dismiss(None)
        await self.app.push_screen(_Form(self.session.settings, option, self._added))


class _Form(BaseScreen[None]):
    DEFAULT_CSS = "_Form > #first { margin-top: 0; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("enter", "submit"),
        bind("down,tab", "app.focus_next"),
        bind("up,shift+tab", "app.focus_previous"),
    ]

    def __init__(self, settings: Settings, kind: Kind, on_added: Callable[[str], None]) -> None:
        self._hosted, self._api = kind
        super().__init__("Model", "Add", self._hosted or self._api)
        self._settings, self._added = settings, on_added
        self._fields = {} if self._hosted else {label: Field(hint, self._edited) for label, hint in HINTS.items()}
        hint = "Paste it here" if self._hosted else "Leave empty if the server needs none"
        self._fields["Key"] = Field(hint, self._edited, secret=True)

    def body(self) -> ComposeResult:
        for index, (label, field) in enumerate(self._fields.items()):
            yield Paragraph(label if index else "first", plain(label, "bold"))
            yield field
        where = f"The key is sent to this address only. It is kept, for you alone, in {self._settings.paths.keys}"
        yield Paragraph("note", plain(where, MUTED))

    def keys(self) -> dict[str, str]:
        return {"Enter": "save" if self._at_last else "next", "Esc": "back without saving"}

    @property
    def _at_last(self) -> bool:
        return self.focused is self._fields["Key"]

    def _edited(self) -> None:
        self.say("")

    def on_descendant_focus(self) -> None:
        self.redraw_edges()

    async def action_submit(self) -> None:
        if not self._at_last:
            self.focus_next()
            return
        for field in self._fields.values():
            await caught_up(field)
        given = {label: field.value.strip() for label, field in self._fields.items()}
        name = given.get("Name", self._hosted)
        with self.reporting("Not saved: "):
            if self._hosted and not given["Key"]:
                raise UsageError("paste a key first.")
            add_endpoint(self._settings, name, given.get("Address", ""), self._api, given["Key"])
            self.dismiss(None)
            self._added(name)
