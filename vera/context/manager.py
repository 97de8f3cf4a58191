"""The context as the turn loop, the commands and the screens use it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from msgspec.structs import replace

from vera.config.policy import PIN_SHARE
from vera.config.schema import Mode, Strategy
from vera.context.compaction.compactor import Compactor
from vera.context.compaction.cut import smallest_history
from vera.context.compaction.excerpts import without_excerpts
from vera.context.compaction.ledger import write_handover
from vera.context.compaction.notes import note_for
from vera.context.compaction.plans import edited, measured
from vera.context.compaction.recovery import recover
from vera.context.compaction.room import how_to_make_room
from vera.context.compaction.summary import Summarizer
from vera.context.compaction.trim import fold_all_steps
from vera.context.items import Item, full_text, measure, message_of, messages_of, total
from vera.context.report import Report, build_report
from vera.context.snapshot import Snapshot
from vera.context.state import ContextState, Preamble
from vera.context.tokens import guess
from vera.errors import ContextError, ModelError
from vera.messages.chat import ModelInfo, Request
from vera.messages.entries import (
    CompactionEntry,
    InstructionsEntry,
    PinEntry,
    RestoreEntry,
    Rewrite,
    UnpinEntry,
    UserEntry,
)


class ContextManager:
    def __init__(
        self, state: ContextState, summarizer: Summarizer, waiting: Callable[[], AbstractContextManager[object]]
    ) -> None:
        self._state = state
        self._compactor = Compactor(state, summarizer, waiting)
        self._log = state.conversation

    def request_tokens(self) -> int:
        return self._state.request_tokens()

    @property
    def is_summarizing(self) -> bool:
        return self._compactor.is_summarizing

    @property
    def instructions(self) -> str:
        return self._state.preamble.system

    @property
    def preamble(self) -> Preamble:
        return self._state.preamble

    @property
    def model_info(self) -> ModelInfo:
        return self._state.model_info

    def replace_preamble(self, preamble: Preamble) -> None:
        if preamble != self._state.preamble:
            self._state.replace_preamble(preamble)

    @property
    def folder_instructions(self) -> dict[str, str]:
        """The text of each deeper folder's instruction file that the model has been given."""
        return {path: entry.text for path, entry in self._state.projection.instructions.items()}

    def set_folder_instructions(self, path: str, text: str) -> None:
        """Give the model a deeper folder's instructions, unless it has them. An empty text withdraws them."""
        if text != self.folder_instructions.get(path, ""):
            self._log.append(self._state.counted(InstructionsEntry(path=path, text=text)))

    def handover(self) -> str:
        """The pins and the user's words, for a subagent."""
        return write_handover(self._state.snapshot())

    def trim_all_steps(self) -> None:
        """Leave only the messages, the closing replies and the pins, with notes in place of the tool steps."""
        self._compactor.abandon()
        if rewrites := fold_all_steps(self._state.snapshot()):
            self._trim_by_hand(rewrites)

    def snapshot(self) -> Snapshot:
        return self._state.snapshot()

    def turn(self) -> AbstractContextManager[None]:
        return self._compactor.turn()

    async def make_room(self) -> None:
        """Compact as far as the policy asks, and wait for it."""
        await self._compactor.make_room(serial=True)

    async def recover(self, error: ModelError) -> bool:
        """Whether a refused request has changed in a way that is worth another try."""
        return await recover(self._compactor, error)

    def look_ahead(self) -> None:
        self._compactor.look_ahead()

    async def finish(self) -> None:
        """Wait for a running summary."""
        await self._compactor.finish()

    def abandon(self) -> None:
        self._compactor.abandon()

    async def plan(self, strategy: Strategy, mode: Mode, focus: str, *, fall_back: bool) -> CompactionEntry | None:
        return await self._compactor.plan(strategy, mode, focus, fall_back=fall_back)

    def commit(self, plan: CompactionEntry, summary: str | None = None) -> None:
        """Apply a plan, with the user's own `summary` if one is given."""
        self._compactor.commit(plan if summary is None else edited(self._state, plan, summary))

    def report(self) -> Report:
        return build_report(self._state)

    def admit(self, entry: UserEntry) -> None:
        """Log a message, unless no compaction could ever make it fit."""
        entry = self._state.counted(entry)
        policy = self._state.policy
        if self.request_tokens() + (entry.tokens or measure(message_of(entry), guess)) > policy.working_window // 2:
            snapshot = self._state.snapshot()
            snapshot = replace(snapshot, scale=max(snapshot.scale, 1))  # as the meter will count new text
            entry = entry if entry.tokens else self._state.counted(entry)  # a guess will not do now
            fixed, message = snapshot.size(0), snapshot.scaled(entry.tokens)
            history = min(total(snapshot.items), smallest_history(snapshot))
            if snapshot.size(entry.tokens + history) > policy.largest_request:
                raise ContextError(
                    f"Not sent: the message takes {message:,} tokens and the instructions and tool definitions "
                    f"{fixed:,}, which leaves no room to work in a window of {policy.working_window:,}. "
                    + how_to_make_room(snapshot)
                )
        self._log.append(entry)

    async def next_request(self, *, serial: bool) -> Request:
        """Compact as far as the policy asks, then give a request that fits, or ContextError."""
        await self._compactor.make_room(serial=serial)
        state, policy, figure = self._state, self._state.policy, self.request_tokens()
        if figure > policy.max_request:
            snapshot = state.snapshot()
            too_large = f"The next request would take {figure:,} tokens of a window of {policy.working_window:,}"
            if not policy.auto:
                raise ContextError(f"{too_large}, and auto-compact is off. Run /compact to make room.")
            if min(figure, snapshot.size(state.projection.tokens)) > policy.largest_request:
                raise ContextError(f"{too_large}, and nothing more can be compacted. {how_to_make_room(snapshot)}")
        assert not state.projection.open_calls
        return state.request(messages_of(state.projection.items), figure)

    def restore(self) -> RestoreEntry:
        """Undo the latest compaction. Automatic trims come last, as they are seldom what the user means."""
        undoable = [entry for entry in self._state.projection.compactions if entry.method != "repair"]
        if not undoable:
            raise ContextError("No backup available to restore")
        target = max(undoable, key=lambda entry: (entry.method != "trim" or not entry.automatic, entry.id))
        self._compactor.abandon()
        restored = self._state.projection_after(RestoreEntry(target=target.id))
        after = self._state.request_tokens_after_edit(restored.tokens)
        return self._log.append(RestoreEntry(target=target.id, before=self.request_tokens(), after=after))

    def _item(self, entry_id: int) -> Item:
        if item := self._state.projection.find(entry_id):
            return item
        raise ContextError("That item has left the context.")

    def text_of(self, entry_id: int) -> str:
        """What the model sees of an item."""
        return full_text(self._item(entry_id).message)

    def trim_item(self, entry_id: int) -> None:
        item = self._item(entry_id)
        if entry_id in self._state.projection.pinned:
            raise ContextError("That item is pinned. Unpin it first.")
        bare = without_excerpts(self._state.snapshot())
        if any(rewrite.target == entry_id for rewrite in bare):
            self._trim_by_hand(bare)
            return
        step = [other for other in self._state.projection.items if other.step == item.step]
        if (note := note_for(item, step)) is None:
            raise ContextError("Only tool results, call arguments and attachments can be trimmed.")
        if item.is_note or item.saving(note) <= 0:
            raise ContextError("That item is as short as a note already.")
        hides_calls = note.arguments is not None
        self._trim_by_hand([note, *bare] if hides_calls else [note])

    def _trim_by_hand(self, rewrites: Sequence[Rewrite]) -> None:
        entry = CompactionEntry(method="trim", automatic=False, rewrites=tuple(rewrites))
        self._log.append(measured(self._state, entry))

    @property
    def pins(self) -> list[PinEntry]:
        return list(self._state.projection.pins.values())

    def pin(self, text: str, target: int = 0) -> PinEntry:
        pin = self._state.counted(PinEntry(text=text, target=target))
        held, limit = sum(other.tokens for other in self.pins), self._state.policy.share(PIN_SHARE)
        if held + pin.tokens > limit:
            raise ContextError(
                f"Not pinned: this takes {pin.tokens:,} tokens and pins hold {held:,} already. "
                f"They may hold {limit:,}, which is {PIN_SHARE:.0%} of the window."
            )
        return self._log.append(pin)

    def unpin(self, pin: PinEntry) -> None:
        self._log.append(UnpinEntry(target=pin.id))

    def toggle_pin(self, entry_id: int) -> None:
        if pin := next((pin for pin in self.pins if entry_id in (pin.id, pin.target)), None):
            self.unpin(pin)
        else:
            self.pin(self.text_of(entry_id), entry_id)
