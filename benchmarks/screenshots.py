"""Plays the demo in the real app and saves the README's pictures: python -m benchmarks.screenshots"""

import asyncio
import re
import tempfile
from collections.abc import Iterator
from html import escape
from pathlib import Path

from rich.segment import Segment
from textual.strip import Strip

from vera.demo.script import TURNS
from vera.demo.tour import Tour
from vera.messages.tooling import Prompt
from vera.tui.app import VeraApp
from vera.tui.theme import PALETTES

IMAGES = Path(__file__).parent.parent / "docs" / "images"
SIZE = (100, 32)
CHAT_TURNS = 2  # the second ends with an edit, a capped result and a trim in sight
WIDTH, HEIGHT, BASELINE, BORDER = 9, 20, 15, 14  # pixels
FONTS = "ui-monospace, 'SF Mono', Menlo, 'Cascadia Mono', Consolas, 'DejaVu Sans Mono', monospace"
# Fonts leave seams between these, so they are drawn as boxes: each one's top and height, in pixels.
BOXES = {"─": (10, 1), "━": (8, 4)} | {block: (HEIGHT - 2.5 * n, 2.5 * n) for n, block in enumerate("▁▂▃▄▅▆▇█", 1)}
# Viewers collapse a run of spaces but keep a single one, and a symbol may come from a font of another width.
PHRASE = re.compile(rf"[!-~]+(?: [!-~]+)*|[^ ░╸{''.join(BOXES)}]")


def box(column: int, top: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{column * WIDTH}" y="{top:g}" width="{width:g}" height="{height:g}" fill="{colour}"/>'


def shapes(segment: Segment, column: int, top: int, ground: str) -> Iterator[str]:
    """Each phrase gets its own place and width, so the columns line up in whatever font the reader has."""
    style = segment.style
    if not style or not style.bgcolor:
        return
    colour, behind = ((part or style.bgcolor).get_truecolor().hex for part in (style.color, style.bgcolor))
    if behind != ground:
        yield box(column, top, segment.cell_length * WIDTH, HEIGHT, behind)
    for at, character in enumerate(segment.text, column):
        if character in BOXES:
            yield box(at, top + BOXES[character][0], WIDTH, BOXES[character][1], colour)
        elif character == "░":
            yield box(at, top, WIDTH, HEIGHT, f"{colour}66")
        elif character == "╸":
            yield box(at, top + BOXES["━"][0], WIDTH / 2, BOXES["━"][1], colour)
    face = (' font-weight="bold"' if style.bold else "") + (' font-style="italic"' if style.italic else "")
    for phrase in PHRASE.finditer(segment.text):
        place = f'x="{(column + phrase.start()) * WIDTH}" y="{top + BASELINE}" textLength="{len(phrase[0]) * WIDTH}"'
        yield f'<text {place} fill="{colour}"{face}>{escape(phrase[0])}</text>'


def picture(strips: list[Strip], title: str) -> str:
    ground = PALETTES["vera-dark"].background
    width, height = strips[0].cell_length * WIDTH + 2 * BORDER, len(strips) * HEIGHT + 2 * BORDER
    size = f'width="{width}" height="{height}"'
    drawn: list[str] = []
    for row, strip in enumerate(strips):
        column = 0
        for segment in strip.simplify():
            drawn += shapes(segment, column, row * HEIGHT, ground)
            column += segment.cell_length
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">',
            f"<title>{title}</title>",
            f'<rect {size} rx="10" fill="{ground}"/>',
            f'<g transform="translate({BORDER} {BORDER})" font-family="{FONTS}" font-size="15"'
            ' style="font-variant-ligatures: none" shape-rendering="crispEdges">',
            *drawn,
            "</g></svg>\n",
        ]
    )


def save(app: VeraApp, name: str, title: str) -> None:
    strips = app.screen._compositor.render_strips()
    if any(tempfile.gettempdir() in strip.text for strip in strips):
        raise SystemExit(f"{name} would show the demo's temporary folder.")
    IMAGES.mkdir(exist_ok=True)
    (IMAGES / name).write_text(picture(strips, title), encoding="utf-8")
    print(f"docs/images/{name}")


async def shoot(tour: Tour) -> None:
    app = VeraApp(tour.open_session)
    async with app.run_test(size=SIZE) as pilot:
        await app.chat.opened.wait()
        assert app.home
        session, app.home.demo_label = app.home.session, "DEMO, a scripted stand-in"

        async def send(text: str) -> None:
            await session.send_when_free(Prompt(text))
            await pilot.pause(0.3)
            if text == list(TURNS)[CHAT_TURNS - 1]:
                save(app, "chat.svg", "Vera's chat, in the demo")

        await tour.play(send)
        app.run_command("/context")
        await pilot.pause(0.5)
        save(app, "context.svg", "Vera's /context screen, in the demo")


def main() -> None:
    tour = Tour(pace=0.05)
    try:
        asyncio.run(shoot(tour))
    finally:
        tour.close()


if __name__ == "__main__":
    main()
