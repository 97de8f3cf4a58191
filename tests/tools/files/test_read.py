import hashlib
import os

import pytest

from vera.tools.files import content


async def test_a_whole_file_comes_as_it_is(kit):
    path = kit.file("src/a.py", "one\ntwo\n")
    output = await kit.run("read", path=str(path))
    assert (output.text, output.status, output.span) == ("one\ntwo\n", "", (1, 2))
    assert (output.effect, output.subject) == ("read", "src/a.py")
    assert (output.whole, output.file_lines, output.digest) == (True, 2, hashlib.sha256(b"one\ntwo\n").hexdigest())


@pytest.mark.parametrize(
    ("offset", "limit", "text", "status"),
    [
        (2, 1, "b\n", "[lines 2-2 of 3]"),
        (2, None, "b\nc", "[lines 2-3 of 3]"),
        (3, 9, "c", "[lines 3-3 of 3]"),
        (0, 2, "a\nb\n", "[lines 1-2 of 3]"),
        (1, 3, "a\nb\nc", ""),
    ],
)
async def test_a_part_says_which_lines_it_is(kit, offset, limit, text, status):
    kit.file("a", "a\nb\nc")
    output = await kit.run("read", path="a", offset=offset, limit=limit)
    assert (output.text, output.status) == (text, status)


async def test_a_long_file_stops_at_the_limit_and_says_where_to_go_on(kit, monkeypatch):
    monkeypatch.setattr(content, "LOADED_LIMIT", 5000)
    whole = "".join(f"línea {number}\n" for number in range(1, 2001))
    kit.file("big", whole)
    pages = [await kit.run("read", path="big")]
    while "go on" in pages[-1].status:
        pages.append(await kit.run("read", path="big", offset=pages[-1].status.rpartition("=")[2].rstrip("]")))
    assert "".join(page.text for page in pages) == whole and pages[-1].status.endswith("-2000 of 2000]")
    assert all(len(f"{page.text}{page.status}".encode()) <= kit.workspace.result_bytes() for page in pages)


async def test_a_one_line_file_of_two_megabytes_is_read(kit):
    kit.file("min.js", "x" * 2_000_000)
    output = await kit.run("read", path="min.js")
    assert (len(output.text), output.span) == (2_000_000, (1, 1))


async def test_a_part_of_a_private_key_is_masked_unless_the_file_was_approved_by_name(kit):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    for name in ("notes", "a.pem"):
        kit.file(name, f"-----BEGIN PRIVATE KEY-----\n{body}\n{body}\n-----END PRIVATE KEY-----\n")
    assert body not in (await kit.run("read", path="notes", offset=3, limit=1)).text
    assert body not in (await kit.run("grep", pattern="MIIE")).text
    approved = await kit.run("read", path="a.pem")
    assert approved.shows_secrets and body in approved.text


async def test_an_empty_file_and_a_folder_say_what_they_are(kit):
    kit.file("src/empty")
    kit.file("src/deep/a")
    assert (await kit.run("read", path="src/empty")).status == "[empty file]"
    folder = await kit.run("read", path="src")
    assert (folder.text, folder.status) == ("deep/\nempty", "[src is a folder with 2 items]")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"path": "program"}, "binary file (4 bytes)"),
        ({"path": "pipe"}, "not a regular file"),
        ({"path": "nots.txt"}, "does not exist. Did you mean notes.txt?"),
        ({"path": "notes.txt/x"}, "does not exist"),
        ({"path": "loop"}, "does not exist"),
        ({"path": "notes.txt", "offset": 2}, "only 1 line"),
    ],
)
async def test_what_cannot_be_read_is_explained(kit, arguments, said):
    kit.file("program", b"ELF\0")
    kit.file("notes.txt", "one\n")
    os.mkfifo(kit.folder / "pipe")
    (kit.folder / "loop").symlink_to("loop")
    output = await kit.run("read", **arguments)
    assert output.is_error and said in output.text


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("Read", {"file_path": "a", "offset": 3}, "c"),
        ("read", {"filePath": "a", "limit": 1}, "a\n"),
        ("read_file", {"file_path": "a", "start_line": 2, "end_line": 2}, "b\n"),
        ("list_directory", {"dir_path": "."}, "a"),
    ],
)
async def test_other_agents_names_are_taken_as_meant(kit, tool, arguments, text):
    kit.file("a", "a\nb\nc")
    assert (await kit.run(tool, **arguments)).text == text


async def test_a_file_that_lies_in_another_folder_is_pointed_to(kit):
    kit.file("src/app/main.py")
    assert "Did you mean src/app/main.py?" in (await kit.run("read", path="main.py")).text
    assert "The files here are src/app/main.py." in (await kit.run("read", path="program.c")).text
