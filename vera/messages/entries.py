"""The entries of a conversation log. Their fields are the stored format: see docs/formats.md."""

from typing import ClassVar, Literal

from msgspec import Struct

from vera.messages.chat import Image, Replay, ToolCall, Usage
from vera.messages.tooling import Effect, FileChange

TurnOutcome = Literal["answered", "failed", "stopped", "limited"]  # stopped by the user; limited by a flag
Outcome = Literal["ran", "refused", "skipped"]  # refused by the user or the mode; skipped as the turn ended first


class _Stamped(Struct, frozen=True, kw_only=True, tag_field="type"):
    id: int = 0  # the log sets both when it appends
    at: float = 0.0


class Attachment(Struct, frozen=True):
    """A file, piped input or the output of a `!command`, already capped."""

    name: str
    text: str
    saved: str = ""
    whole: bool = False  # all of a file
    digest: str = ""


class UserEntry(_Stamped, frozen=True, kw_only=True, tag="user"):
    type: ClassVar[Literal["user"]] = "user"
    text: str
    attachments: tuple[Attachment, ...] = ()
    images: tuple[Image, ...] = ()
    # "queued" joins the running turn, "shell" is a `!command`, "vera" is a nudge that the user did not type.
    origin: Literal["typed", "queued", "shell", "vera"] = "typed"
    tokens: int = 0


class AssistantEntry(_Stamped, frozen=True, kw_only=True, tag="assistant"):
    type: ClassVar[Literal["assistant"]] = "assistant"
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    replay: Replay | None = None
    finish: Literal["stop", "length", "refused", "interrupted"] = "stop"
    model: str = ""
    usage: Usage | None = None
    tokens: int = 0
    replay_tokens: int = 0
    history_tokens: int = 0  # the local count of the messages that this answers
    preamble_length: int = 0  # characters of instructions and tools; a later run may have others
    request_tokens: int = 0  # the meter's figure for that request


class ResultEntry(_Stamped, frozen=True, kw_only=True, tag="result"):
    type: ClassVar[Literal["result"]] = "result"
    call_id: str
    name: str
    text: str  # as the model first saw it
    is_error: bool = False
    effect: Effect = "other"
    subject: str = ""
    outcome: Outcome = "ran"
    reason: str = ""  # the user's own words for a refusal
    span: tuple[int, int] | None = None  # from here to `steps`, see ToolOutput
    file_lines: int = 0
    whole: bool = False
    digest: str = ""
    gist: str = ""
    server: str = ""
    is_skill: bool = False
    steps: tuple[str, ...] = ()
    diff: str = ""
    images: tuple[Image, ...] = ()
    changes: tuple[FileChange, ...] = ()
    saved: str = ""  # the file that holds all of a capped result
    tokens: int = 0


class Rewrite(Struct, frozen=True):
    """What the model sees in place of one entry. A rewritten entry has no images."""

    target: int
    text: str
    tokens: int
    arguments: tuple[str, ...] | None = None  # one for each call of an assistant entry
    folded: tuple[int, ...] = ()  # the rest of a run of whole steps, for which `text` alone now stands


class CompactionEntry(_Stamped, frozen=True, kw_only=True, tag="compaction"):
    """Rewrites some entries and, if `upto` is set, replaces all before it but `kept` with a summary and ledger."""

    type: ClassVar[Literal["compaction"]] = "compaction"
    # A "repair" removes images or replayed reasoning that the server refused.
    method: Literal["trim", "summary", "mechanical", "repair"]
    automatic: bool = True
    rewrites: tuple[Rewrite, ...] = ()
    upto: int = 0
    kept: tuple[int, ...] = ()
    summary: str = ""
    ledger: str = ""
    drops_replay: bool = False
    tokens: int = 0  # of the summary and ledger
    before: int = 0  # the size of the request on either side
    after: int = 0


class RestoreEntry(_Stamped, frozen=True, kw_only=True, tag="restore"):
    type: ClassVar[Literal["restore"]] = "restore"
    target: int
    before: int = 0
    after: int = 0


class PinEntry(_Stamped, frozen=True, kw_only=True, tag="pin"):
    type: ClassVar[Literal["pin"]] = "pin"
    text: str
    target: int = 0  # the entry that the text came from, if any
    tokens: int = 0


class UnpinEntry(_Stamped, frozen=True, kw_only=True, tag="unpin"):
    type: ClassVar[Literal["unpin"]] = "unpin"
    target: int


class RewindEntry(_Stamped, frozen=True, kw_only=True, tag="rewind"):
    """Goes back to just before `target`, which is a message or an earlier rewind."""

    type: ClassVar[Literal["rewind"]] = "rewind"
    target: int
    changes: tuple[FileChange, ...] = ()  # what undoing did to files


class NoticeEntry(_Stamped, frozen=True, kw_only=True, tag="notice"):
    """For the user, never sent to the model. One with a `failure` is listed by /failure-report."""

    type: ClassVar[Literal["notice"]] = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"
    failure: Literal["model", "summary"] | None = None
    cause: Literal["model", "no_room", "nothing_to_compact"] | None = None  # why this conversation's summary failed
    model: str = ""


class SpendEntry(_Stamped, frozen=True, kw_only=True, tag="spend"):
    """Tokens that cost money but never sat in this conversation's window."""

    type: ClassVar[Literal["spend"]] = "spend"
    purpose: Literal["summary", "task", "coaching"]
    model: str
    usage: Usage


class ChangeEntry(_Stamped, frozen=True, kw_only=True, tag="change"):
    """A file that a subagent changed, for the ledger and for /rewind."""

    type: ClassVar[Literal["change"]] = "change"
    subject: str
    changes: tuple[FileChange, ...]


class InstructionsEntry(_Stamped, frozen=True, kw_only=True, tag="instructions"):
    """A deeper folder's instructions. They outlive trims and summaries, and replace earlier ones from that path."""

    type: ClassVar[Literal["instructions"]] = "instructions"
    path: str
    text: str
    tokens: int = 0


class TurnEndEntry(_Stamped, frozen=True, kw_only=True, tag="turn_end"):
    """What a turn came to, as Vera saw it. Never sent to the model."""

    type: ClassVar[Literal["turn_end"]] = "turn_end"
    outcome: TurnOutcome
    files: int = 0
    added: int = 0  # lines
    removed: int = 0
    seconds: float = 0.0
    cost: float | None = None
    cost_estimated: bool = False


Entry = (
    UserEntry
    | AssistantEntry
    | ResultEntry
    | CompactionEntry
    | RestoreEntry
    | PinEntry
    | UnpinEntry
    | RewindEntry
    | NoticeEntry
    | SpendEntry
    | ChangeEntry
    | InstructionsEntry
    | TurnEndEntry
)
