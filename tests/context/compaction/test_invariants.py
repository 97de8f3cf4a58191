"""Random conversations, windows and settings, against the strict server."""

import asyncio
import json
import random
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.server import Canned, StrictServer
from tests.support.talk import SUMMARY, is_summary, notices, prose, steps
from vera.agent.session import Session
from vera.commands.registry import run_command
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.context.compaction import cut, ledger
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
    """Each message, changed file and pin is in the context, or is owned up to by a line that covers that very one."""
    text = "\n".join(full_text(item.message) for item in session.context.snapshot().items)
    live = session.conversation.live
    messages = [entry for entry in live if entry.type == "user" and entry.origin == "typed"]
    missing = [entry.id for entry in messages if not is_shown(entry, text, session.conversation)]
    left_out = re.search(r"\((\d+) messages? left out, from #(\d+) to #(\d+)", text)
    count, first, last = map(int, left_out.groups()) if left_out else (0, 0, 0)
    assert len(missing) == count and all(first <= entry_id <= last for entry_id in missing)
    assert not messages or messages[0].id not in missing
    changed = {entry.subject for entry in live if entry.type == "result" and entry.changes}
    older = re.search(r"## Files changed\n\((\d+) older", text)
    assert sum(path not in text for path in changed) <= (int(older[1]) if older else 0)
    assert all(pin.text in text for pin in session.context.pins)


def is_shown(message, text, conversation):
    """Whole, or shortened to at least 200 characters and a marker. Only the mechanical modes may keep fewer."""
    by_choice = any(entry.type == "compaction" and entry.method == "mechanical" for entry in conversation.live)
    head = message.text[: 80 if by_choice else 200]
    return message.text in text or (head in text and f"[trimmed; recall id={message.id}]" in text)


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
                await session.rewind(pick.choice(session.rewind_points()).id, undo_files=False)
        except ContextError:
            pass  # nothing to restore
    unbroken = [item.message for item in session.context.snapshot().items]
    await session.aclose()
    resumed = Session(Settings(Paths.under(root)), root / "work")
    resumed.resume(resumed.store.find())
    assert [item.message for item in resumed.context.snapshot().items] == unbroken
    await resumed.aclose()


def run(seed, window, config):
    pick = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "work").mkdir()
        with StrictServer(erratic_model(pick, window, root / "work"), window=window) as server:
            (root / "config.json").write_text(json.dumps(server.config | config))
            asyncio.run(converse(root, server, pick, window))
    assert not server.overflows and not server.invalid


@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(0, 10**6), st.sampled_from([4096, 8192, 20_000]), configs)
def test_requests_fit_stay_paired_lose_nothing_and_survive_a_reload(seed, window, config):
    run(seed, window, config)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: re.sub(r"(?m)^#\d+ \(handled\): Message 1:", "", text),
        lambda text: re.sub(r"(?m)^(#\d+ \(handled\): .{30}).*", r"\1", text),
        lambda text: text.replace("## Files changed", "").replace(".txt", ""),
    ],
    ids=["a message dropped", "messages clipped", "files dropped"],
)
def test_a_broken_ledger_is_caught(monkeypatch, damage):
    monkeypatch.setattr(cut, "write_ledger", lambda *arguments: damage(ledger.write_ledger(*arguments)))
    with pytest.raises(AssertionError) as failure:
        for seed in range(5):
            run(seed, 8192, {})
    assert failure.traceback[-1].name == "check_nothing_is_lost"
