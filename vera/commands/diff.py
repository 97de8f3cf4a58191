"""/diff: what the model's calls changed, in the latest turn or in the whole conversation."""

from msgspec import Struct

from vera.agent.session import Session
from vera.checkpoints.review import FileDiff
from vera.commands.outcomes import Open
from vera.errors import UsageError
from vera.messages.entries import UserEntry
from vera.text import encodable, plural, visible


class Review(Struct, frozen=True):
    is_whole: bool  # of the whole conversation
    files: dict[str, FileDiff]  # by the name to show

    @property
    def title(self) -> str:
        return "Whole conversation" if self.is_whole else "This turn"

    @property
    def summary(self) -> str:
        if not self.files:
            return "No file changed"
        added, removed = sum(d.added for d in self.files.values()), sum(d.removed for d in self.files.values())
        return f"{plural(len(self.files), 'file')}  +{added:,} −{removed:,}"


def note(file: FileDiff) -> str:
    """What stands beside a file's name."""
    counts = f"+{file.added:,} −{file.removed:,}" if file.added or file.removed else file.remark
    return "  ".join(filter(None, (counts, "" if file.status == "changed" else file.status)))


async def diff(_: Session, scope: str) -> Open:
    if scope not in ("", "turn", "all"):
        raise UsageError("/diff takes turn, all, or nothing.")
    return Open("diff", scope)


async def review(session: Session, scope: str) -> Review:
    """With no scope: the latest turn or, if that changed nothing, the whole conversation."""
    checkpoints = session.checkpoints
    messages = (entry for entry in reversed(session.conversation.live) if isinstance(entry, UserEntry))
    turn = next((message.id for message in messages if message.origin == "typed"), 0)
    is_whole = scope == "all" or (not scope and not checkpoints.changed_files(turn))
    diffs = await checkpoints.diffs(0 if is_whole else turn, session.masker.mask)
    return Review(is_whole, {encodable(checkpoints.name(file.path)): file for file in diffs})


async def diff_text(session: Session, scope: str) -> str:
    found = await review(session, scope)
    lines = [f"{found.title}: {found.summary}"]
    names = {name: name.replace("\n", "\\n") for name in found.files}
    lines += [f"  {names[name]}  {note(file)}".rstrip() for name, file in found.files.items()]
    for name, file in found.files.items():
        old = "/dev/null" if file.status == "new" else f"a/{names[name]}"
        new = "/dev/null" if file.status == "deleted" else f"b/{names[name]}"
        lines += ["", f"--- {old}", f"+++ {new}", *filter(None, (file.hunks, file.remark))]
    return visible("\n".join(lines))
