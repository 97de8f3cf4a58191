import re

import psutil

from tests.tui.scripts import talk
from vera.store.logfile import LOG_NAME


def workers():
    return [child for child in psutil.Process().children() if any("what_if" in word for word in child.cmdline())]


async def test_each_preset_shows_what_this_conversation_would_have_come_to(opened):
    async with opened("/settings", prepare=talk(80)) as vera:
        vera.press("enter", "enter")
        await vera.sees("What if cost summaries look-ups", "an estimate, from replaying this conversation's 80 steps")
        await vera.sees("Default (128k tokens) ✓ as now 0 0", "1M tokens as now", "Esc back")
        await vera.until(lambda: re.search(r" 8k tokens +−\d+% +[1-9] +0\n", vera.screen))
        vera.press("down")
        await vera.sees("With this: at most 8,192 tokens.")
        vera.press(*"300")
        await vera.sees("300 tokens would not have fitted")
        vera.press("escape", "escape")
        await vera.sees("❯ Overrides")
        await vera.until(lambda: not workers())
        assert not vera.server.requests


async def test_an_empty_conversation_has_nothing_to_go_on_and_an_inert_row_has_no_estimate(opened):
    async with opened("/settings", config={"models": {"test/mock": {"context_limit": "8k"}}}) as vera:
        vera.press("enter")
        await vera.sees("default inert", 'Inert: the "models" block for test/mock in config.json sets it to 8k tokens')
        vera.press("enter")
        await vera.sees("Choose below")
        assert "What if" not in vera.screen
        vera.press("escape", "down", "enter")
        await vera.sees("What if: nothing to go on yet", "summarizes at 4,096 of 8,192 tokens")
        assert not workers()


async def test_a_damaged_conversation_has_nothing_to_go_on(opened):
    def prepare(session):
        talk(5)(session)
        log = session.conversation.path / LOG_NAME
        session.new()
        log.write_bytes(log.read_bytes().replace(b'"question 3"', b"\0"))
        session.resume(session.store.find(log.parent.name))

    async with opened("/settings", prepare=prepare) as vera:
        vera.press("enter", "enter")
        await vera.sees("What if: nothing to go on, because this conversation's log is damaged.")
