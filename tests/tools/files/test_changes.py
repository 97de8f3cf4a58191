import os
import re
import sys

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from vera.messages.entries import RewindEntry, UserEntry
from vera.tools.files.diffs import unified_diff
from vera.tools.files.replace import replace_once
from vera.tools.files.undo import undo_changes
from vera.tools.files.write import CHANGE_LIMIT


async def test_an_edit_is_shown_as_a_diff_and_answered_in_a_line(kit):
    path = kit.file("a.py", "one\ntwo\nthree\n")
    path.chmod(0o751)
    action = kit.prepare("edit", path="a.py", old="two", new="2")
    assert (action.approval.title, action.approval.detail_kind) == ("Edit a.py", "diff")
    assert action.approval.detail == "@@ -1,3 +1,3 @@\n one\n-two\n+2\n three"
    assert path.read_text() == "one\ntwo\nthree\n"
    output = await action.run(print)
    assert (output.text, output.diff, output.effect) == ("Edited a.py.", action.approval.detail, "changed")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("one\n2\nthree\n", 0o751)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"\xef\xbb\xbfa\nb", "a", "x", b"\xef\xbb\xbfx\nb"),
        (b"caf\xe9 = 1\nb\n", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2\nb\n"),
        (b"a\n\xe9\r\n\n\r\nb\n", "a\n\ufffd\n\n\nb", "x\n\ufffd\n\n\ny", b"x\n\xe9\r\n\n\r\ny\n"),
        (b"caf\xe9 one", "one", "thé", b"caf\xe9 th\xe9"),
        (b"caf\xe9 1", "café 1", "crème 2", b"cr\xe8me 2"),
        (b"cr\xe8me 1", "créme 1", "créme 2", b"cr\xe8me 2"),
        (b"\xc3\xa9 \xff one", "one", "thé", b"\xc3\xa9 \xff th\xc3\xa9"),
        (b"a\rb\x0cc\n", "c", "é", "a\rb\x0cé\n".encode()),
    ],
)
async def test_every_other_byte_comes_through_an_edit(kit, before, old, new, after):
    path = kit.file("a", before)
    assert not (await kit.run("edit", path="a", old=old, new=new)).is_error
    assert path.read_bytes() == after


pieces = st.lists(st.sampled_from(["a", "b", " ", "\n", "\r\n", "\udce9"]), max_size=8).map("".join)


@settings(derandomize=True, deadline=None)
@given(pieces, pieces, pieces, st.text("ab\n", max_size=8))
def test_an_edit_changes_only_its_passage(head, middle, tail, new):
    def shown(text):
        return text.replace("\r\n", "\n").replace("\udce9", "\ufffd")

    passage = f"<{middle}>"
    assume(shown(passage) != new)
    edited = replace_once(head + passage + tail, shown(passage), new)
    assert edited.startswith(head) and edited.endswith(tail)
    assert shown(edited) == shown(head) + new + shown(tail)


@pytest.mark.parametrize(
    ("content", "old", "new", "said"),
    [
        ("x = 1\ny\nx = 1\n", "x = 1", "z", "matches 2 places (lines 1, 3)"),
        ("aaa", "aa", "b", "matches 2 places"),
        ("import os\n\ndef go():\n\treturn 1\n", "def go():\n    return 1", "", "line 3:\ndef go():\n\treturn 1"),
        ("one\n", "something else", "", "read the file again"),
        ("one\n", "", "x", "use write"),
        ("one\n", "one", "one", "the same"),
        (b"one\0", "one", "two", "binary"),
        (b"caf\xe9 one", "one", "чай", "Latin-1, which has no 'ч'"),
        (b"a \xe9 b", "a \ufffd b", "c \ufffd d", "not UTF-8"),
    ],
)
async def test_a_failed_edit_helps_and_asks_nothing(kit, content, old, new, said):
    before = kit.file("a", content).read_bytes()
    action = kit.prepare("edit", path="a", old=old, new=new)
    output = await action.run(print)
    assert action.approval is None
    assert output.is_error and said in output.text and output.subject == "a"
    assert (kit.folder / "a").read_bytes() == before


async def test_a_file_that_changes_while_the_user_decides_is_left_alone(kit):
    kit.file("a", "one\n")
    action = kit.prepare("edit", path="a", old="one", new="two")
    path = kit.file("a", "one\nmine\n")
    assert "changed while" in (await action.run(print)).text
    assert path.read_text() == "one\nmine\n"


async def test_a_folder_swapped_for_a_link_while_the_user_decides_is_not_followed(kit):
    action = kit.prepare("write", path="docs/a", content="x")
    (kit.folder / "docs").symlink_to(kit.root)
    assert (await action.run(print)).is_error
    assert not (kit.root / "a").exists()


async def test_an_edit_goes_through_a_link_and_keeps_it(kit):
    real = kit.file("real", "one")
    (kit.folder / "link").symlink_to("real")
    assert (await kit.run("edit", path="link", old="one", new="two")).subject == "real"
    assert real.read_text() == "two" and (kit.folder / "link").is_symlink()


async def test_files_that_cannot_be_changed_are_explained(kit):
    kit.file("locked", "one").chmod(0o444)
    kit.file("huge", b"x" * (CHANGE_LIMIT + 1))
    kit.file("src/a")
    assert "read-only" in (await kit.run("edit", path="locked", old="one", new="two")).text
    assert "over 16 MB" in (await kit.run("edit", path="huge", old="x", new="y")).text
    assert "Use write" in (await kit.run("edit", path="absent", old="x", new="y")).text
    assert "is a folder" in (await kit.run("write", path="src", content="x")).text
    assert "Not a directory" in (await kit.run("write", path="locked/a", content="x")).text


async def test_write_creates_folders_and_gives_the_exact_bytes(kit):
    output = await kit.run("write", path="new/deep/a.txt", content="é\r\nb")
    assert output.text == "Wrote new/deep/a.txt (2 lines)."
    assert (kit.folder / "new/deep/a.txt").read_bytes() == "é\r\nb".encode()


async def test_a_trim_note_is_not_taken_for_content_unless_the_file_has_it(kit):
    note = "[trimmed: 45 lines; recall id=123]"
    path = kit.file("a", "one\n")
    assert "real text" in (await kit.run("write", path="a", content=note)).text
    assert "real text" in (await kit.run("edit", path="a", old="one", new=f"two\n  {note}\n")).text
    assert "real text" in (await kit.run("write", path="a", content="[trimmed: 3 calls; recall id=4 to 9]")).text
    assert path.read_text() == "one\n"
    assert not (await kit.run("write", path="a", content=f"A note looks like {note}.")).is_error
    assert not (await kit.run("write", path="a", content=note)).is_error


async def test_the_prompt_warns_of_overwriting_what_the_model_has_not_read(kit):
    kit.file("a", "mine")
    assert "has not read this file" in kit.prepare("write", path="a", content="x").approval.warning
    await kit.run("read", path="a")
    assert kit.prepare("write", path="a", content="x").approval.warning == ""
    kit.file("a", "mind")
    assert "since it changed" in kit.prepare("write", path="a", content="x").approval.warning


async def test_with_no_prompt_the_first_blind_overwrite_is_refused(kit):
    kit.permissions.mode = "edits"
    path = kit.file("a", "mine")
    refused = await kit.run("write", path="a", content="x")
    assert refused.is_error and "Read it first" in refused.text and path.read_text() == "mine"
    assert not (await kit.run("write", path="a", content="x")).is_error
    assert not (await kit.run("write", path="a", content="y")).is_error
    assert path.read_text() == "y"


async def test_an_edit_does_not_hide_a_change_that_the_model_has_not_seen(kit):
    kit.file("a", "one\n")
    await kit.run("read", path="a")
    kit.file("a", "one\nmine\n")
    await kit.run("edit", path="a", old="one", new="two")
    assert "since it changed" in kit.prepare("write", path="a", content="x").approval.warning


async def test_an_edit_does_not_count_as_reading_the_file(kit):
    kit.file("read", "one")
    kit.file("unread", "one")
    kit.log("read", await kit.run("read", path="read"))
    for name in ("read", "unread"):
        kit.log("edit", await kit.run("edit", path=name, old="one", new="two"))
    for _ in ("as it is", "after a resume"):
        assert kit.prepare("write", path="read", content="x").approval.warning == ""
        assert kit.prepare("write", path="unread", content="x").approval.warning == "The model has not read this file."
        kit.open()


async def test_a_rewind_takes_back_what_the_model_knew(kit):
    message = kit.conversation.append(UserEntry(text="Write it."))
    kit.log("write", await kit.run("write", path="a", content="one"))
    kit.conversation.append(RewindEntry(target=message.id))
    assert "has not read" in kit.prepare("write", path="a", content="x").approval.warning


async def test_a_write_does_not_turn_bytes_that_could_not_be_shown_into_their_stand_ins(kit):
    path = kit.file("a", b"caf\xe9")
    shown = (await kit.run("read", path="a")).text
    assert "not UTF-8" in (await kit.run("write", path="a", content=f"{shown}!")).text
    assert path.read_bytes() == b"caf\xe9"


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such names")
async def test_a_change_under_a_name_that_is_not_utf8_can_be_logged(kit):
    (kit.folder / "link").symlink_to(os.fsdecode(b"caf\xe9"))
    assert kit.log("write", await kit.run("write", path="link", content="x")).changes


async def test_what_was_read_or_written_is_still_known_after_a_resume(kit):
    kit.file("read", "one")
    kit.file("unread", "one")
    kit.log("read", await kit.run("read", path="read"))
    kit.log("write", await kit.run("write", path="written", content="one"))
    kit.log("write", await kit.run("write", path="altered", content="one"))
    kit.file("altered", "two")
    kit.open()
    names = ["read", "unread", "written", "altered"]
    assert [name for name in names if kit.prepare("write", path=name, content="x").approval.warning] == names[1::2]


def patched(before, diff):
    lines, out, position = before.splitlines(), [], 0
    for line in diff.splitlines():
        if header := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(header[1]) - (header[2] != "0")
            out, position = out + lines[position:start], start
            continue
        if line[0] != "+":
            assert lines[position] == line[1:]
            position += 1
        if line[0] != "-":
            out.append(line[1:])
    return out + lines[position:]


texts = st.lists(st.sampled_from("abcdefghijklm"), max_size=30).map(lambda lines: "".join(f"{x}\n" for x in lines))


@settings(derandomize=True, deadline=None)
@given(texts, texts)
def test_a_diff_applied_to_the_old_text_gives_the_new(before, after):
    assert patched(before, unified_diff(before, after)) == after.splitlines()


@pytest.mark.parametrize("line", ["same\n", "line {}\n"])
def test_a_diff_of_a_big_file_holds_only_the_change(line):
    lines = [line.format(number) for number in range(100_000)]
    diff = unified_diff("".join(lines), "".join([*lines[:50_000], "new\n", *lines[50_000:]]))
    assert [line for line in diff.splitlines() if line[0] in "+-"] == ["+new"]


async def test_undo_restores_old_bytes_and_removes_new_files(kit):
    old = kit.file("old", b"caf\xe9 1\r\n")
    outputs = [
        await kit.run("edit", path="old", old="1", new="2"),
        await kit.run("write", path="new", content="x"),
        await kit.run("edit", path="old", old="2", new="3"),
    ]
    restored, left = undo_changes([output.changes[0] for output in outputs], kit.conversation.outputs)
    assert (restored, left) == ([str(old), str(kit.folder / "new")], [])
    assert old.read_bytes() == b"caf\xe9 1\r\n" and not (kit.folder / "new").exists()


@pytest.mark.parametrize("meddling", ["between", "after", "copy lost"])
async def test_undo_never_overwrites_another_change(kit, meddling):
    path = kit.file("a", "1\n")
    first = await kit.run("edit", path="a", old="1", new="2")
    if meddling == "between":
        path.write_text("2\nmine\n")
    second = await kit.run("edit", path="a", old="2", new="3")
    if meddling == "after":
        path.write_text("3\nmine\n")
    if meddling == "copy lost":
        (kit.conversation.outputs.folder / first.changes[0].before).unlink()
    content = path.read_text()
    restored, (reason,) = undo_changes(first.changes + second.changes, kit.conversation.outputs)
    assert not restored and reason.startswith(f"{path}: ") and path.read_text() == content
