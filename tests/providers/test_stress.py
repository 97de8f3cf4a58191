"""Ten thousand steps against servers that fail one request in ten, in every way that they can."""

import asyncio
import gc
import random

import pytest
from msgspec.structs import replace

from tests.providers.kit import QUICK, SUMMARY, asks_for_summary, stream
from tests.support.server import APIS, Canned
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.providers.connect import connect

STEPS = 10_000 // len(APIS)
READ = [("read", {"path": "a.txt"})]
FAULTS = [
    Canned("Slow down", status=429, headers={"Retry-After": "0"}),
    Canned("Broken", status=500),
    Canned(status=502, body="<html>Bad gateway</html>"),
    Canned("Who are you?", status=401),
    Canned("Invalid `signature` in `thinking` block", status=400),
    Canned("Half", READ, drop=True),
    Canned("Half", READ, stall=True),
    Canned("Half", READ, error="Overloaded"),
    Canned("Half", [("read", '{"pa')], finish="length"),
    Canned(calls=[("no_such_tool", {})]),
    Canned(reasoning="Only thought."),
    Canned(body=b"\xff\xfe"),
    stream("data: {not json\n\n"),
]


@pytest.mark.stress
async def test_no_turn_sticks_no_request_is_malformed_and_nothing_piles_up(serve, open_session, home, folder, api):
    chance, steps, objects = random.Random(api), 0, []

    def answer(seen):
        nonlocal steps
        server.requests.clear()
        server.visits.clear()
        if chance.random() < 0.1:
            return chance.choice(FAULTS)
        if asks_for_summary(seen):
            return SUMMARY
        steps += 1
        return Canned("Reading.", READ, "Once more.") if chance.random() < 0.9 else "Done."

    (folder / "a.txt").write_text("one line of the file\n" * 40)
    server = serve(answer, api=api, window=16_384)
    model = connect(Settings(Paths.under(home)), timeouts=replace(QUICK, next_output=0.1))
    session = await open_session(model=model)
    for goal in (STEPS // 2, STEPS):
        while steps < goal:
            await asyncio.wait_for(session.send(f"Go on from step {steps}."), 60)
        gc.collect()
        objects.append(len(gc.get_objects()))
    assert not server.invalid and not server.overflows
    assert objects[1] - objects[0] < 20 * STEPS / 2, "more is kept than the log's own entries"
