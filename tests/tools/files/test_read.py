import os

import pytest

from vera.tools.files.read import READ_LIMIT


async def test_a_whole_file_comes_as_it_is(kit):
    path = kit.file("src/a.py", "one\ntwo\n")
    output = await kit.run("read", path=str(path))
    assert (output.text, output.status, output.span) == ("one\ntwo\n", "", (1, 2))
    assert (output.effect, output.subject) == ("read", "src/a.py")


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


async def test_a_huge_file_stops_at_the_limit_and_any_part_of_it_can_be_read(kit):
    lines = [f"line {number:09}\n" for number in range(1, 400_001)]
    kit.file("big", "".join(lines))
    start = await kit.run("read", path="big")
    assert len(start.text) <= READ_LIMIT and start.text == "".join(lines[: start.span[1]])
    assert "of 400000; one read stops at 4 MB" in start.status
    for offset in (69_905, 69_906, 69_907, 399_999):  # the first three lie around the end of a block
        part = await kit.run("read", path="big", offset=offset, limit=2)
        assert part.text == "".join(lines[offset - 1 : offset + 1])


async def test_a_one_line_file_of_two_megabytes_is_read(kit):
    kit.file("min.js", "x" * 2_000_000)
    output = await kit.run("read", path="min.js")
    assert (len(output.text), output.span) == (2_000_000, (1, 1))


async def test_invalid_utf8_is_marked_and_a_byte_order_mark_dropped(kit):
    kit.file("a", b"\xef\xbb\xbfcaf\xe9\n")
    assert (await kit.run("read", path="a")).text == "caf\ufffd\n"


async def test_an_empty_file_and_a_folder_say_what_they_are(kit):
    kit.file("src/empty")
    kit.file("src/deep/a")
    assert (await kit.run("read", path="src/empty")).text == "(empty file)"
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


async def test_lines_that_end_in_a_carriage_return_alone_are_all_shown(kit):
    kit.file("a", "one\rtwo\r")
    assert (await kit.run("read", path="a")).text == "one\ntwo\n"
