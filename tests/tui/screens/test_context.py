import re

from hypothesis import given
from hypothesis import strategies as st

from tests.support.server import Canned
from tests.tui.scripts import talk
from vera.config.policy import resolve
from vera.config.schema import Config
from vera.config.settings import Temporary
from vera.context.report import CATEGORIES, Point, Report
from vera.messages.chat import ToolCall, Usage
from vera.messages.entries import AssistantEntry, CompactionEntry, ResultEntry, UserEntry
from vera.tui.screens import charts

ODD = "[/x] [a=b,\n\x1b[2J[/"


def results(*named):
    """A finished turn with a tool result for each (tool, subject, text)."""

    def prepare(session):
        log = session.conversation.append
        calls = tuple(ToolCall(f"c{n}", name, "{}") for n, (name, _, _) in enumerate(named))
        log(UserEntry(text="look", tokens=5))
        log(AssistantEntry(calls=calls, tokens=20, usage=Usage(1000, 20, 750, cost=0.25, cost_estimated=True)))
        for call, (name, subject, text) in zip(calls, named, strict=True):
            sizes = {"tokens": len(text) // 4, "server": subject.partition("/")[0] if name == "mcp" else ""}
            log(ResultEntry(call_id=call.id, name=name, subject=subject, text=text, **sizes))
        log(AssistantEntry(text="Seen.", tokens=5))

    return prepare


async def test_the_categories_add_up_to_the_meter_and_nothing_is_sent(opened):
    async with opened("/context", prepare=talk(20), window=16384) as vera:
        await vera.sees("of 16,384 tokens", "window from the server", "trim 60%", "summary 82%", "Over time")
        names = (*CATEGORIES, "Reply reserve", "Free")
        sizes = [int(re.search(rf"{name} +([\d,]+)", vera.screen)[1].replace(",", "")) for name in names]
        assert sum(sizes[:-2]) == vera.session.context.request_tokens()
        assert sum(sizes) == 16384
        assert f"{vera.session.meter().removeprefix('ctx ')}  {sum(sizes[:-2]):,}" in vera.screen
        assert not vera.server.requests


async def test_the_legend_names_every_mark_at_80_columns(opened):
    def prepare(session):
        results(("bash", "make", "word " * 900))(session)
        session.context.trim_item(session.context.report().largest[0].id)
        session.context.restore()
        session.conversation.append(CompactionEntry(method="mechanical"))

    async with opened("/context", prepare=prepare) as vera:
        await vera.sees("△ trim ↺ restore ▲ summary")


async def test_it_works_with_no_model_and_no_messages(opened):
    async with opened("/usage", config={"model": None}) as vera:
        await vera.sees("no model · window unknown", "Nothing yet")
        vera.press("enter", "p", "t", "down", "escape")
        await vera.sees("ctx –")


async def test_cost_cache_hits_and_the_shares_of_mcp_servers(opened):
    servers = [("mcp", f"{name}/find", "word " * words) for name, words in zip("abcd", (400, 300, 9, 9), strict=True)]
    async with opened("/context", prepare=results(*servers)) as vera:
        shares = vera.session.context.report().servers
        await vera.sees("cache hits 75%", "cost ~$0.25", f"MCP a {shares['a']}", f"MCP b {shares['b']}")
        await vera.sees(f"MCP, 2 others {shares['c'] + shares['d']}")


async def test_reads_of_one_file_are_told_apart_by_range_and_turn(opened):
    path = "src/" + "deeply/" * 12 + "parser.py"

    def prepare(session):
        log = session.conversation.append
        for span in ((1, 80), (81, 160)):
            log(UserEntry(text="look", tokens=5))
            log(AssistantEntry(calls=(ToolCall(f"c{span}", "read", "{}"),), tokens=20))
            log(ResultEntry(call_id=f"c{span}", name="read", subject=path, text="text", span=span, tokens=900))

    async with opened("/context", prepare=prepare) as vera:
        await vera.sees("… lines 1-80 turn 1 Tool results", "… lines 81-160 turn 2 Tool results")


async def test_each_instruction_file_is_listed_with_its_size(opened, folder):
    (folder / "AGENTS.md").write_text("Run the linter before every commit.\n" * 9)

    def prepare(session):
        session.context.set_folder_instructions("web/AGENTS.md", "Use tabs here.")

    async with opened("/context", prepare=prepare) as vera:
        sizes = vera.session.context.report().instruction_files
        await vera.sees(*(f"{sizes[path]} {path} Instructions" for path in ("AGENTS.md", "web/AGENTS.md")))
        vera.press("t")
        await vera.sees("always sent whole")
        vera.press("enter")
        await vera.sees("Run the linter")


async def test_an_item_is_viewed_pinned_and_trimmed_as_literal_text(opened):
    prepare = results(("read", ODD, f"{ODD} start\n" + "marker line\n" * 300 + "the end"))
    async with opened("/context", [Canned("Fine.")], prepare=prepare) as vera:
        await vera.sees("read [/x] [a=b, [/")
        vera.press("enter")
        await vera.sees("read [/x] [a=b, [/", "[/ start")
        assert "\x1b" not in vera.screen
        vera.press("end")
        await vera.sees("the end")
        vera.press("pageup", "space", "up", "down", "home")
        await vera.sees("[/ start")
        vera.press("escape", "p")
        await vera.sees("pinned", "p unpin")
        assert "pins hold 0 " not in vera.screen
        vera.press("t")
        await vera.sees("That item is pinned")
        vera.press("p", "t")
        await vera.sees("Trimmed to a note", "trim ×1", "pins hold 0 ")
        vera.press("escape")
        await vera.sees("ctx")
        await vera.send("go on")
        await vera.sees("Fine.")
        assert vera.server.requests[-1].text.count("marker line") < 5


async def test_a_pin_that_cannot_fit_is_refused_with_the_sizes(opened):
    async with opened("/context", prepare=results(("read", "big", "word " * 2000)), window=8192) as vera:
        await vera.sees("pins hold 0 of 819")
        vera.press("p")
        await vera.sees("Not pinned", "819", "❯")


async def test_without_colour_each_category_has_a_texture_of_its_own(opened, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with opened("/context", prepare=talk(20), window=16384) as vera:
        await vera.sees("of 16,384")
        keys = {name: re.search(rf"(\S) {name}", vera.screen)[1] for name in (*CATEGORIES, "Reply reserve", "Free")}
        assert len(set(keys.values())) == len(keys)
        bar = next(line for line in vera.screen.splitlines() if "···" in line)
        assert keys["Assistant"] in bar and keys["Images"] not in bar


@given(
    sizes=st.lists(st.integers(0, 300_000), min_size=7, max_size=7),
    points=st.lists(st.builds(Point, st.integers(0, 2**21), st.sampled_from([None, "trim", "summary", "repair"]))),
    window=st.none() | st.integers(1, 2**21),
    threshold=st.integers(50, 95),
    width=st.integers(1, 200),
)
def test_the_drawings_hold_any_figures_at_any_width(sizes, points, window, threshold, width):
    policy = resolve(Config(), Temporary(threshold=threshold), window, "the server")
    categories = dict(zip(CATEGORIES, [200, *sizes], strict=True))
    figure = sum(categories.values())
    free = max(policy.max_request - figure, 0)
    report = Report(policy, figure, categories, policy.reserve, free, {}, [*points, Point(figure)], [], 0, 0)
    ink = charts.inks(colour=False)
    bar, ruler = charts.gauge(report, ink, width).plain.split("\n")
    breakdown, history = charts.breakdown(report, ink, width), charts.history(report, width, 9)
    assert len(history) == 9
    assert {len(ruler), *(row.cell_length for row in breakdown)} == {width}
    if width >= 76:
        assert len(bar) == width
        assert all((ink[name][0] in bar) == (tokens > 0) for name, tokens in categories.items())
        assert ("▲" in history[-2].plain) == any(point.mark == "summary" for point in points)
