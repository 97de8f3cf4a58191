"""Random conversations, windows and settings, against the strict server."""

import asyncio
import json
import random
import tempfile
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.server import Canned, StrictServer
from tests.support.talk import SUMMARY, is_summary, notices, prose, steps
from vera.agent.session import Session
from vera.commands.registry import run_command
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.context.items import full_text
from vera.errors import ContextError

COMMANDS = ["/compact", "/compact --aggressive", "/compact --conservative", "/compact --restore", "/pin keep this"]
fractions = st.sampled_from([0.2, 0.5, 0.82, 0.97])
configs = st.fixed_dictionaries(
    {
        "compaction": st.fixed_dictionaries(
            {},
            optional={
                "trigger_fraction": fractions,
                "target_fraction": fractions,
                "summary_word_cap": st.sampled_from([5, 3000]),
                "retained_user_turns": st.sampled_from([1, 4, 100]),
                "strategy": st.just("mechanical"),
                "mode": st.sampled_from(["default", "aggressive"]),
            },
        ),
        "tool_results": st.one_of(
            st.fixed_dictionaries({}, optional={"stub_after_turns": st.sampled_from([1, 50])}),
            st.fixed_dictionaries({"ceiling_bytes": st.sampled_from([10, "1M"]), "aging_level": st.just("relaxed")}),
            st.fixed_dictionaries(
                {"total_budget_bytes": st.sampled_from([300, "1M"]), "aging_level": st.just("tight")}
            ),
        ),
    }
)


def erratic_model(pick, window, folder):
    def size():
        return int(window * pick.choice([0.001, 0.01, 0.03, 0.1, 0.3, 1.2]))

    def call():
        name = f"f{pick.randrange(4)}"
        (folder / name).write_text("old\n" + prose(size()))
        return pick.choice(
            [
                ("read", {"path": name}),
                ("edit", {"path": name, "old": "old\n", "new": prose(size() // 4)}),
                ("write", {"path": f"new{pick.randrange(1000)}.txt", "content": prose(size() // 2)}),
                ("read", '{"path": "cut'),
                ("nonsense", {}),
            ]
        )

    def answer(seen):
        if is_summary(seen):
            text = random.Random(seen.tokens).choice([SUMMARY, SUMMARY, "", SUMMARY + prose(window // 2)])
            return Canned(text, piece=10_000)
        calls = [call() for _ in range(pick.choice([0, 1, 1, 1, 5]))]
        return Canned(prose(size() // 4), calls, piece=10_000)

    return answer


def check_nothing_is_lost(session):
    """Every changed file is still named, and every message is there, shortened, or counted as left out."""
    items = session.context.snapshot().items
    text = "\n".join(full_text(item.message) for item in items)
    for entry in session.conversation.live:
        if entry.type == "result" and entry.changes:
            assert entry.subject in text or "older; use recall" in text
        elif entry.type == "user":
            assert entry.text[:11] in text or "left out" in text
    assert all(pin.text in text for pin in session.context.pins)


async def converse(root, server, pick, window):
    session = Session(Settings(Paths.under(root)), root / "work", approve_all=True)
    await session.start()
    for turn in range(7):
        text = f"Message {turn}: {prose(int(window * pick.choice([0.002, 0.02, 0.4])), turn)}"
        already = len(steps(server))
        assert await session.send(text), notices(session)
        await session.context.finish()
        for seen in steps(server)[already:]:
            assert text in [message.text for message in seen.messages if message.role == "user"]
        check_nothing_is_lost(session)
        try:
            if pick.random() < 0.4:
                await run_command(session, pick.choice(COMMANDS))
            elif pick.random() < 0.1:
                session.rewind(pick.choice(session.rewind_points()).id, undo_files=False)
        except ContextError:
            pass  # nothing to restore
    unbroken = [item.message for item in session.context.snapshot().items]
    await session.aclose()
    resumed = Session(Settings(Paths.under(root)), root / "work")
    resumed.resume(resumed.store.find())
    assert [item.message for item in resumed.context.snapshot().items] == unbroken
    await resumed.aclose()


@settings(max_examples=30, phases=[Phase.generate])
@given(st.integers(0, 10**6), st.sampled_from([4096, 8192, 20_000]), configs)
def test_requests_fit_stay_paired_hold_the_latest_message_and_survive_a_reload(seed, window, config):
    pick = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "work").mkdir()
        with StrictServer(erratic_model(pick, window, root / "work"), window=window) as server:
            (root / "config.json").write_text(json.dumps(server.config | config))
            asyncio.run(converse(root, server, pick, window))
    assert not server.overflows and not server.invalid
