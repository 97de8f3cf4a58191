import pytest

from tests.tui.scripts import talk
from vera.config.overrides import OVERRIDES

NO_MODEL = {"model": None}
LIST = "Reset all to defaults"


def to_row(label):
    """The keys that open a row from the list."""
    labels = [override.label for override in OVERRIDES]
    return ("home", *["down"] * labels.index(label), "enter")


async def test_all_rows_and_the_explanation_fit_80_by_24(opened):
    async with opened("/settings", config={"context_limit": "8k"}) as vera:
        await vera.sees("❯ Overrides 1 set", "Auto-compact", "Model test/mock", "Theme dark")
        vera.press("enter", "down")
        await vera.sees(LIST, "summarizes at 6,717 of 8,192 tokens", "Esc back")
        assert "Context limit             8k tokens       set      live" in vera.screen
        assert "Compaction trigger        0.82            default  live" in vera.screen
        assert "Compaction trigger tokens none            default  inert" in vera.screen
        vera.press("down")
        await vera.sees("Inert: the window is known")
        for override in OVERRIDES[3:]:
            vera.press("down")
            await vera.sees(f"❯ {override.label}", override.purpose, LIST, "Context limit")
        vera.press("escape", "escape")
        await vera.sees("ctx")


async def test_every_row_saves_only_its_key_and_default_removes_it_with_no_model(opened, saved):
    typed = ["32K", "70%", "64k", ".3", "16,384", "900", "4", "2k", "1M", "7", "Tight"]
    stored = [32768, 0.7, 65536, 0.3, 16384, 900, 4, 2048, 1024**2, 7, "tight"]
    async with opened("/settings", config=NO_MODEL) as vera:
        vera.press("enter")
        for override, text, value in zip(OVERRIDES, typed, stored, strict=True):
            block, _, name = override.key.rpartition(".")
            vera.press(*to_row(override.label), *text, "enter")
            await vera.sees(f"❯ {override.label} {override.kind.show(value)} set")
            assert saved() == ({block: {name: value}} if block else {name: value})
            vera.press("enter", "home", "enter")
            await vera.until(lambda: saved() == {})


async def test_a_preset_applies_to_the_next_request_and_escape_saves_nothing(opened, saved):
    async with opened("/settings", lambda seen: "## Context\nA talk, with fillers.", prepare=talk(80)) as vera:
        vera.press("enter", "enter", "down", "escape", "enter", *"99", "escape")
        await vera.sees("❯ Context limit 128k tokens default")
        assert saved() == {}
        vera.press("enter", "down", "enter")
        await vera.sees("❯ Context limit 8k tokens set live")
        vera.press("escape", "escape")
        await vera.sees("ctx")
        await vera.send("hi")
        await vera.idle()
        assert vera.sent[-1].endswith("hi")
        assert max(request.tokens for request in vera.server.requests) < 8192


async def test_a_bad_value_says_what_is_accepted_and_can_be_corrected(opened, saved):
    async with opened("/settings") as vera:
        vera.press("enter", *to_row("Compaction trigger"), *"82", "enter")
        await vera.sees("Not set: '82' is not a fraction between 0 and 1, such as 0.82 or 82%")
        vera.press("ctrl+u", *"[/x]", "enter")
        await vera.sees("Not set: '[/x]'")
        assert saved() == {}
        vera.press(*["backspace"] * 4, *"82%", "enter")
        await vera.sees("❯ Compaction trigger 0.82 set")


async def test_an_absurd_number_harms_nothing_and_ctrl_c_goes_back(opened, saved):
    async with opened("/settings") as vera:
        vera.press("enter", "enter")
        await vera.sees("Choose below")
        vera.paste("9" * 5000)
        vera.paste("9" * 250)
        vera.press("k")
        await vera.sees("at most 1")
        vera.press("ctrl+c")
        await vera.sees(LIST)
        assert saved() == {}


async def test_a_limit_above_the_budget_is_not_set(opened, saved):
    config = {"tool_results": {"ceiling_bytes": 8192, "total_budget_bytes": 16384}}
    async with opened("/settings", config=config) as vera:
        vera.press("enter", *to_row("Tool result limit"), *"32k", "enter")
        await vera.sees("Not set", "limit (32k bytes)", "budget (16k bytes)")
        vera.press("escape", "down", "enter", *"4k", "enter")
        await vera.sees("Not set", "limit (8k bytes)", "budget (4k bytes)")
        assert saved() == config


@pytest.mark.parametrize(
    ("label", "typed", "both", "key", "value"),
    [
        ("Summary target", "0.9", ("(0.90)", "(0.82)"), "target_fraction", 0.9),
        ("Compaction trigger tokens", "8k", ("target (8k tokens)", "trigger (8k tokens)"), "trigger_tokens", 8192),
    ],
)
async def test_a_target_at_or_above_the_trigger_asks_first(opened, saved, label, typed, both, key, value):
    config = {"compaction": {"target_tokens": 8192}}
    async with opened("/settings", config=config, publish=key == "target_fraction") as vera:
        vera.press("enter", *to_row(label), *typed, "enter")
        await vera.sees("at or above", *both)
        vera.press("enter", "2", "escape")
        await vera.sees(f"❯ {label}", LIST)
        assert saved() == config
        vera.press("enter", *typed, "enter", "1")
        await vera.until(lambda: saved()["compaction"].get(key) == value)
        await vera.sees(f"❯ {label}", LIST)
        assert vera.session.policy.target == vera.session.policy.trigger // 3


async def test_reset_lists_what_is_set_and_keeps_other_configuration(opened, saved):
    others = {"theme": "light", "compaction": {"mode": "aggressive"}}
    config = others | {"context_limit": 8192, "tool_results": {"aging_level": "tight"}}
    async with opened("/settings", config=config) as vera:
        vera.press("enter", "end", "enter")
        await vera.sees("Clear 2 overrides? Context limit 8k tokens Trim level tight")
        vera.press("escape")
        await vera.sees(f"❯ {LIST}")
        assert saved() == config
        vera.press("enter", "1")
        await vera.sees("Trim level normal default")
        assert saved() == others
        vera.press("enter")
        await vera.sees("No overrides are set.")


@pytest.mark.parametrize("cause", ["read-only", "not #"])
async def test_a_file_that_cannot_be_saved_is_reported_and_left_as_it_is(opened, home, cause):
    file = home / "config.json"
    async with opened("/settings", config={"context_limit": 8192}) as vera:
        if cause == "read-only":
            file.chmod(0o444)
        else:
            file.write_text('{"theme": "dark"} # mine')
        before = file.read_bytes()
        vera.press("enter", "enter", "down", "enter")
        await vera.sees("Not set", cause)
        vera.press("escape", "end", "enter", "1")
        await vera.sees("Clear 1 override?", cause)
        assert file.read_bytes() == before
        assert vera.session.policy.window == 8192


async def test_the_list_follows_the_session_while_it_is_open(opened):
    async with opened("/settings", publish=False) as vera:
        vera.press("enter")
        await vera.sees("Compaction trigger 0.82 default inert")
        vera.session.save_settings({"context_limit": 8192})
        await vera.sees("Compaction trigger 0.82 default live")


async def test_auto_compact_settings_are_saved_and_say_what_overrules_them(opened, saved):
    async with opened("/settings", models=("mock", "small")) as vera:
        vera.press("down", "enter", "enter", "end", "enter")
        await vera.sees("❯ Auto-compact off set live")
        vera.press("end", "enter", *"small")
        await vera.sees("❯ test/small")
        vera.press("enter")
        await vera.sees("❯ Summary model test/small set live")
        vera.press("up", "enter", "end", "enter", "up", "enter", "end", "enter", "up", "enter", "end", "enter")
        await vera.sees("Summary model test/small set inert")
        changed = {"auto": False, "strategy": "mechanical", "mode": "aggressive", "notify": False}
        assert saved() == {"compaction": changed | {"model": "test/small"}}
        assert vera.session.model.ref == "test/mock"
        vera.session.settings.temporary.auto = True
        vera.press("end", "enter", "home", "enter", "home")
        await vera.sees("Inert: /compact --auto-on takes its place")
        assert saved() == {"compaction": changed}


async def test_the_theme_changes_at_once(opened, saved):
    async with opened("/settings") as vera:
        vera.press("end", "enter", "down", "enter")
        await vera.until(lambda: vera.app.theme == "vera-light")
        await vera.sees("Theme light")
        assert saved() == {"theme": "light"}


async def test_effort_is_sent_with_the_next_request(opened):
    async with opened("/effort", ["Done."]) as vera:
        await vera.sees("❯ Default ✓")
        vera.press("end", "enter")
        await vera.sees("ctx")
        await vera.send("think")
        await vera.sees("Done.")
        assert vera.server.requests[-1].body["reasoning_effort"] == "high"


async def test_a_click_highlights_and_a_second_one_opens(opened):
    async with opened("/settings") as vera:
        await vera.pilot.click("Rows", offset=(4, 3))
        await vera.sees("❯ Theme")
        await vera.pilot.click("Rows", offset=(4, 3))
        await vera.sees("Settings › Theme")
