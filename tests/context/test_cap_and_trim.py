import re
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.server import Canned, count
from tests.support.talk import chat, compactions, is_summary, prose, reader, shared_prefix, steps, summaries
from vera.context import tokens
from vera.messages.tooling import Prompt, ToolOutput


def run(command):
    return Canned(calls=[("bash", {"command": command})])


async def test_a_huge_output_keeps_its_ends_its_status_and_a_file_with_all_of_it(serve, open_session):
    server = serve([run("seq 1 2000000; echo LAST; exit 3"), "Done."], window=8192)
    await chat(await open_session(), 1)
    result = server.requests[-1].last.text
    assert result.startswith("1\n2\n") and result.endswith("2000000\nLAST\n[exit 3]")
    assert count(result) <= 8192 * 0.15
    saved = Path(re.search(r"is in (\S+)\]", result)[1])
    assert saved.read_text().count("\n") == 2_000_001


@pytest.mark.parametrize(
    "text", ["x" * 2_000_000, " " * 1_000_000 + "x", "字é😀" * 20_000], ids=["line", "spaces", "wide"]
)
async def test_the_cap_holds_in_bytes_and_tokens_for_one_long_line(serve, open_session, folder, text):
    (folder / "big").write_text(text)
    server = serve([Canned(calls=[("read", {"path": "big"})]), "Done."], window=8192)
    session = await open_session()
    await chat(session, 1)
    result = server.requests[-1].last.text
    assert len(result.encode()) <= session.policy.ceiling_bytes and count(result) <= session.policy.ceiling + 2


async def test_a_cut_read_keeps_its_start_and_says_where_to_go_on(serve, open_session, folder):
    (folder / "big").write_text("".join(f"line {number}\n" for number in range(1, 3001)))
    server = serve([Canned(calls=[("read", {"path": "big", "offset": 101})]), "Done."], window=8192)
    await chat(await open_session(), 1)
    *lines, marker = server.requests[-1].last.text.split("\n")
    last = 100 + len(lines)
    assert lines == [f"line {number}" for number in range(101, last + 1)]
    assert marker == f"[lines 101-{last} of 3000; go on with offset={last + 1}]"


async def test_a_cut_log_keeps_what_failed_in_its_middle(serve, open_session, folder):
    lines = [f"tests/test_a.py::test_{number} PASSED" for number in range(1000)]
    lines[400:400] = ["tests/test_a.py::test_bad FAILED", "    left was 3, right was 4"]
    (folder / "log").write_text("\n".join(lines))
    server = serve([run("cat log"), "Done."], window=8192)
    await chat(await open_session(), 1)
    restored = []
    for line in server.requests[-1].last.text.split("\n"):
        gap = re.match(r"\[cut lines (\d+)-(\d+)", line)
        restored += lines[int(gap[1]) - 1 : int(gap[2])] if gap else [line]
    assert restored == lines and "test_bad FAILED\n    left was 3" in server.requests[-1].last.text


async def test_a_parallel_batch_shares_one_limit(serve, open_session, folder):
    for name in "abcdefgh":
        (folder / name).write_text(prose(3000, name))
    server = serve([Canned(calls=[("read", {"path": name}) for name in "abcdefgh"]), "Done."], window=8192)
    await chat(await open_session(), 1)
    results = [message.text for message in server.requests[-1].messages if message.role == "tool"]
    assert len(results) == 8 and sum(map(count, results)) <= 8192 / 4


async def test_attachments_are_capped_too(serve, open_session, folder):
    (folder / "big.log").write_text(prose(50_000))
    server = serve(["Done."], window=8192)
    assert await (await open_session()).send(
        Prompt("See @big.log", given=(ToolOutput(prose(50_000, 1), subject="stdin"),))
    )
    assert server.requests[0].tokens < 8192 * 0.45
    assert "[cut lines" in server.requests[0].last.text and "go on with offset=" in server.requests[0].last.text


async def test_nothing_is_trimmed_before_sixty_per_cent_and_the_newest_results_stay(serve, open_session, folder):
    server = serve(reader(folder), window=16384)
    session = await open_session()
    await chat(session, 14)
    (trim,) = compactions(session)
    assert 0.6 * 16384 < trim.before < 0.67 * 16384 and trim.after < 0.35 * 16384
    last = server.requests[-1]
    assert "START1\n" not in last.text and "START27" in last.text and "message 0." in last.text
    assert re.search(r"\[trimmed: \d+ lines; ok; recall id=3\]", last.text)


async def test_trims_are_rare_and_between_them_requests_only_grow(serve, open_session, folder):
    server = serve(reader(folder, calls=40), window=16384)
    session = await open_session()
    await chat(session, 1)
    breaks = [later for earlier, later in pairwise(server.requests) if not shared_prefix(earlier, later)]
    assert len(breaks) == len(compactions(session)) <= 7 and not summaries(server)
    for earlier, later in pairwise(server.requests):
        assert {m.text for m in earlier.messages if "[trimmed" in m.text} <= {m.text for m in later.messages}
        assert later.last.text.startswith("START")


async def test_a_pass_is_tried_before_a_summary_whatever_the_trigger(serve, open_session, folder):
    server = serve(reader(folder), window=16384, config={"compaction": {"trigger_fraction": 0.5}})
    session = await open_session()
    await chat(session, 12)
    assert compactions(session, "trim") and not summaries(server)


async def test_the_file_being_edited_outlasts_other_results_and_its_stale_copy(serve, open_session, folder):
    (folder / "app.py").write_text("VERSION = 'first'\n" + prose(600))
    read = Canned(calls=[("read", {"path": "app.py"})])
    edit = Canned(calls=[("edit", {"path": "app.py", "old": "first", "new": "second"})])
    logs = [run(f"yes log line {number} of many | head -120") for number in range(12)]
    server = serve([read, edit, read, *logs, "Done."], window=16384)
    session = await open_session()
    await chat(session, 1)
    text = server.requests[-1].text
    assert compactions(session, "trim") and "log line 0 of many\n" not in text
    assert "VERSION = 'second'" in text and "VERSION = 'first'" not in text


async def test_big_arguments_of_old_calls_go_but_stay_valid_and_recallable(serve, open_session, folder):
    later = reader(folder)
    replies = [Canned(calls=[("write", {"path": "a.md", "content": "MARKER " + prose(900)})]), "Done."]
    server = serve(lambda seen: replies.pop(0) if replies else later(seen), window=16384)
    session = await open_session()
    await chat(session, 12)
    call = server.requests[-1].messages[1].calls[0]
    assert "a.md" in call.arguments and "recall id=2" in call.arguments and "MARKER" not in server.requests[-1].text
    replies += Canned(calls=[("recall", {"id": 2})]), "Done."
    await chat(session, 1)
    assert "MARKER" in server.requests[-1].last.text and not server.invalid


async def test_long_past_steps_fold_into_a_line_that_names_the_files_changed(serve, open_session, folder):
    later = reader(folder, tokens=500, calls=9)
    replies = [
        *(Canned(calls=[("write", {"path": f"{n}.txt", "content": prose(2000, n)})]) for n in range(4)),
        "First answer.",
    ]
    server = serve(lambda seen: replies.pop(0) if replies and not is_summary(seen) else later(seen), window=32768)
    await chat(await open_session(), 9)
    first, _, folded, answer = steps(server)[-1].messages[:4]
    assert (first.text, answer.text) == ("message 0.", "First answer.")
    assert folded.text == "[trimmed: your 4 tool calls; changed 0.txt, 1.txt, 2.txt, 3.txt; recall id=2 to 9]"


def test_the_shipped_table_is_cl100k_base():
    assert tokens.count("tiktoken is great!") == 6
    assert tokens.count("<|endoftext|>") > 1


async def test_old_results_are_trimmed_before_any_summary_is_asked_for(serve, open_session, folder):
    read = reader(folder, tokens=1500)
    server = serve(lambda seen: prose(1500) if (reply := read(seen)) == "Done." else reply, window=32768)
    await chat(await open_session(), 20)
    old_results = summaries(server)[0].text.count("START") - 3
    assert summaries(server)[0].tokens > 0.82 * 32768 and old_results * 1500 < 0.1 * 32768
