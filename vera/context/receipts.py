"""What a compaction did, in words."""

from vera.context.items import summary_text
from vera.messages.entries import CompactionEntry, RestoreEntry
from vera.text import plural


def headline(entry: CompactionEntry | RestoreEntry) -> str:
    if isinstance(entry, RestoreEntry):
        what = "Restored the context from before a compaction"
    else:
        trimmed = sum(1 + len(rewrite.folded) for rewrite in entry.rewrites)
        what = {
            "trim": f"Trimmed {plural(trimmed, 'tool item')}",
            "summary": "Summarized the earlier messages",
            "mechanical": "Compacted the earlier messages mechanically",
            "repair": "Dropped reasoning that the server refused" if entry.drops_replay else "Dropped images",
        }[entry.method]
    return f"{what} · {entry.before:,} → {entry.after:,} tokens"


def detail(entry: CompactionEntry | RestoreEntry) -> str:
    """What the model now sees in place of the old text."""
    if isinstance(entry, RestoreEntry):
        return "The model sees the earlier messages again. Auto-compact holds off while requests fit."
    parts = [summary_text(entry.summary, entry.ledger)] if entry.upto else []
    for rewrite in sorted(entry.rewrites, key=lambda rewrite: rewrite.target):
        parts.append(" ".join(filter(None, (f"#{rewrite.target}", rewrite.text, *(rewrite.arguments or ())))))
    return "\n".join(parts) or "The model sees the same messages, without their earlier reasoning."
