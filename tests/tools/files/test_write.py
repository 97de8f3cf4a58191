"""What licenses an overwrite, and what a change leaves as it was."""

import asyncio
import os
import sys

import pytest

from tests.tools.kit import Kit
from vera.messages.entries import Attachment, RewindEntry, UserEntry
from vera.tools.files.content import LOADED_LIMIT

LONG = "".join(f"this is line number {number}\n" for number in range(1, 401))


@pytest.mark.parametrize("mode", ["ask", "edits"])
async def test_an_unread_file_is_not_overwritten_however_often_that_is_tried(kit, model, mode):
    kit.permissions.mode = mode
    path = kit.file("a", "mine")
    for _ in range(2):
        assert "Read it first" in (await model("write", path="a", content="x")).text
    assert path.read_text() == "mine" and not model.asked
    await model("read", path="a")
    for content in "xy":
        assert (await model("write", path="a", content=content)).whole
    assert path.read_text() == "y"


@pytest.mark.parametrize(
    ("content", "options", "cap"),
    [(LONG, {}, 4000), (LONG[:999], {"limit": 20}, 4000), (LONG[:999], {}, 500), ("x " * 9000, {}, 4000)],
    ids=["paged", "part", "capped", "one line"],
)
async def test_a_read_of_less_than_all_does_not_license_an_overwrite(kit, model, content, options, cap):
    path, model.limit = kit.file("a", content), cap
    assert not (await model("read", path="a", **options)).whole
    assert "have not read" in (await model("write", path="a", content="x")).text
    assert path.read_text() == content


async def test_parts_that_add_up_to_the_file_do(kit, model):
    kit.file("a", LONG)
    offset = (await model("read", path="a")).span[1] + 1
    while offset <= 400:
        assert f"offset={offset}," in (await model("write", path="a", content="x")).text
        offset = (await model("read", path="a", offset=offset)).span[1] + 1
    assert not (await model("write", path="a", content="x")).is_error


async def test_a_read_in_the_same_reply_comes_too_late(kit, model):
    kit.file("a", "mine")
    await model("read", path="a")
    assert (await model("write", path="a", content="x", same_reply=True)).is_error


async def test_the_models_own_edits_keep_a_read_current_and_other_changes_do_not(kit, model):
    names = ["read", "unread", "altered before", "altered after"]
    for name in names:
        kit.file(name, "one\n")
        if name != "unread":
            await model("read", path=name)
    kit.file("altered before", "one\nmine\n")
    for name in names:
        await model("edit", path=name, old="one", new="two")
    kit.file("altered after", "two\nmine\n")
    results = [(await model("write", path=name, content="x")).text for name in names]
    for result, said in zip(results, ["Wrote", "not read it", "has changed", "has changed"], strict=True):
        assert said in result


async def test_a_whole_attachment_counts_as_a_read_until_it_is_rewound(kit, model):
    kit.file("a", "mine")
    digest = (await kit.run("read", path="a")).digest
    message = kit.conversation.append(UserEntry(text="@a", attachments=(Attachment("a", "mine", "", True, digest),)))
    assert kit.prepare("write", path="a", content="x").approval
    kit.conversation.append(RewindEntry(target=message.id))
    assert "not read it" in (await model("write", path="a", content="x")).text


@pytest.mark.parametrize(
    "marker",
    [
        "[trimmed: 45 lines; recall id=123]",
        "[cut lines 5-90; all of it is in /a/b]",
        "[lines 1-20 of 90; go on with offset=21]",
    ],
)
async def test_a_marker_is_not_taken_for_content_unless_the_file_has_it(kit, model, marker):
    path = kit.file("a", "one\n")
    assert "real text" in (await model("write", path="b", content=f"one\n{marker}")).text
    assert "real text" in (await model("edit", path="a", old="one", new=f"two\n  {marker}\n")).text
    assert path.read_text() == "one\n"
    kit.file("a", f"one\n{marker}\n")
    assert not (await model("edit", path="a", old="one", new="two")).is_error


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


async def test_a_project_that_has_vanished_is_named_and_never_made_again(kit):
    waiting = kit.prepare("write", path="a", content="x")
    kit.folder.rename(kit.root / "renamed")
    outputs = [await waiting.run(print), await kit.run("write", path="src/a", content="x")]
    outputs += [await kit.run("read", path="a"), await kit.run("grep", pattern="a"), await kit.run("glob", pattern="a")]
    assert all(f"{kit.folder} no longer exists" in output.text for output in outputs)
    assert not kit.folder.exists()


@pytest.mark.parametrize("new", ["1", "longer than it was"])
async def test_an_edit_keeps_links_of_both_kinds(kit, new):
    real = kit.file("real", "one\n")
    (kit.folder / "soft").symlink_to("real")
    (kit.folder / "hard").hardlink_to(real)
    assert (await kit.run("edit", path="soft", old="one", new=new)).subject == "real"
    assert (kit.folder / "hard").read_text() == f"{new}\n" and (kit.folder / "soft").is_symlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
async def test_an_edit_keeps_the_owner(kit):
    os.chown(path := kit.file("a", "one"), 1234, 5678)
    await kit.run("edit", path="a", old="one", new="two")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("two", 1234, 5678)


async def test_an_edit_keeps_extended_attributes(kit):
    try:
        os.setxattr(path := kit.file("a", "one"), "user.note", b"kept")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    await kit.run("edit", path="a", old="one", new="two")
    assert (path.read_text(), os.getxattr(path, "user.note")) == ("two", b"kept")


async def test_an_edit_reported_done_is_on_disk_though_another_vera_edits_the_same_file(kit):
    path = kit.file("a", "end\n")

    async def edit_often(name):
        other = Kit(kit.root)
        lines = [f"{name}{number}" for number in range(25)]
        done = [
            line for line in lines if not (await other.run("edit", path="a", old="end", new=f"{line}\nend")).is_error
        ]
        other.conversation.close()
        return done

    first, second = await asyncio.gather(*(asyncio.to_thread(asyncio.run, edit_often(name)) for name in "ab"))
    assert sorted(path.read_text().split()) == sorted([*first, *second, "end"])


async def test_files_that_cannot_be_changed_are_explained(kit):
    kit.file("locked", "one").chmod(0o444)
    os.truncate(kit.file("huge"), LOADED_LIMIT + 1)
    kit.file("src/a", b"\0")
    assert "read-only" in (await kit.run("edit", path="locked", old="one", new="two")).text
    assert "over 16 MB" in (await kit.run("edit", path="huge", old="x", new="y")).text
    assert "Use write" in (await kit.run("edit", path="absent", old="x", new="y")).text
    assert "is a folder" in (await kit.run("write", path="src", content="x")).text
    assert "binary" in (await kit.run("write", path="src/a", content="x")).text
    assert "Not a directory" in (await kit.run("write", path="locked/a", content="x")).text


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such names")
async def test_a_change_under_a_name_that_is_not_utf8_can_be_logged(kit, model):
    (kit.folder / "link").symlink_to(os.fsdecode(b"caf\xe9"))
    assert (await model("write", path="link", content="x")).changes


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write", {"path": "a", "content": "x"}),
        ("edit", {"path": "a", "old": "x", "new": "y"}),
        ("apply_patch", {"patch": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}),
    ],
)
def test_a_change_that_plan_mode_refuses_still_names_its_file(kit, tool, arguments):
    kit.permissions.mode = "plan"
    action = kit.prepare(tool, **arguments)
    assert action.forbidden and action.subject == "a"
