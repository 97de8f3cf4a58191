import pytest

from tests.tui.scripts import talk
from vera.messages.entries import CompactionEntry, NoticeEntry

SUMMARY = "## Context\nThe user asked twenty numbered questions [/x] and each has been answered at length."


def compactions(vera):
    return [entry for entry in vera.session.conversation.live if isinstance(entry, CompactionEntry)]


@pytest.fixture
def preview(opened):
    return lambda flags="": opened(f"/compact --preview {flags}", [SUMMARY], prepare=talk(20))


async def test_1_applies_the_summary_shown_with_no_second_call(preview):
    async with preview() as vera:
        await vera.sees("Goes", "Stays", "twenty numbered questions [/x]")
        shown = vera.screen
        assert not compactions(vera)
        vera.press("1")
        await vera.sees("ctx")
        [applied] = compactions(vera)
        assert (applied.summary, len(vera.server.requests)) == (SUMMARY, 1)
        assert f"{applied.before:,} → {applied.after:,} tokens" in shown


async def test_escape_discards_it(preview):
    async with preview() as vera:
        vera.press("escape")
        await vera.sees("ctx")
        assert not compactions(vera)


@pytest.mark.parametrize("keys", [("ctrl+s",), ("escape", "1")])
async def test_e_edits_it_first(preview, keys):
    async with preview() as vera:
        vera.press("e", *"Use e1 tabs. ", *keys)
        await vera.sees("ctx")
        assert [entry.summary for entry in compactions(vera)] == [f"Use e1 tabs. {SUMMARY}"]


async def test_a_mechanical_preview_has_nothing_to_edit(preview):
    async with preview("--aggressive") as vera:
        vera.press("e")
        await vera.sees("no summary to edit")
        vera.press("1")
        await vera.sees("ctx")
        assert ([entry.method for entry in compactions(vera)], vera.server.requests) == (["mechanical"], [])


async def test_a_stale_preview_is_refused_on_the_screen(preview):
    async with preview() as vera:
        vera.session.conversation.append(NoticeEntry(text="meanwhile"))
        vera.press("1")
        await vera.sees("has changed since this preview")
        assert not compactions(vera)
