import pytest

from vera.messages.entries import PinEntry
from vera.tui.chat import plan

PLAN = "1. Rename the module"


def pins(vera):
    return [entry.text for entry in vera.session.conversation.live if isinstance(entry, PinEntry)]


async def propose(vera):
    vera.press("shift+tab", "shift+tab")
    await vera.send("plan it")
    await vera.sees("plan mode", "Carry out this plan?", "1 Accept")


@pytest.mark.parametrize("keys", [("1",), ("2", "enter")])
async def test_a_plan_is_accepted_with_one_key(launch, keys):
    async with launch([PLAN, "Renamed."]) as vera:
        await propose(vera)
        vera.press(*keys)
        await vera.sees("Renamed.", "edits mode")
        assert pins(vera) == [PLAN]
        await vera.stops_seeing("1 Accept")


async def test_a_plan_can_be_edited_first(launch):
    async with launch([PLAN, "Renamed."]) as vera:
        await propose(vera)
        vera.press("e", "enter")
        await vera.sees("Plan › Edit")
        vera.press(*"0. Test ", "ctrl+s")
        await vera.sees("Renamed.")
        assert pins(vera) == [f"0. Test {PLAN}"]


@pytest.mark.parametrize("text", ["explain step 1", "1. is wrong"])
async def test_typing_goes_on_planning_even_if_it_starts_like_an_answer(launch, monkeypatch, text):
    monkeypatch.setattr(plan, "NEXT_KEY", 60)
    async with launch([PLAN, "A better plan"]) as vera:
        await propose(vera)
        await vera.send(text)
        await vera.sees("A better plan", "1 Accept", "plan mode")
        assert text in vera.sent[-1]
        assert not pins(vera)
