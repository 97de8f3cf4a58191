"""A file's text reaches the model whole, and comes back byte for byte."""

import codecs
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vera.text import clean
from vera.tools.files.content import FileText, differences, meant, shown

SHIFT_JIS = "# 日本語のﾃｽﾄ\nx = 1\n".encode("shift_jis")


@pytest.mark.parametrize(
    ("data", "seen"),
    [
        (b"a\rb\rc\n", "a«0x0D»b«0x0D»c\n"),
        (b"a\rb\r", "a\nb\n"),
        (b'RED = "\x1b[31m"\n\x0c\n', 'RED = "«0x1B»[31m"\n«0x0C»\n'),
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb\n"),
        (b"a\r\nb\nc\r\r\n", "a\nb\nc«0x0D»\n"),
        ("é\r\n語".encode("utf-16"), "é\n語"),
        (b"caf\xe9\n", "caf«0xE9»\n"),
        ("only looks so: «0x1B»\n".encode(), "only looks so: «0xC2AB»0x1B»\n"),
    ],
)
async def test_what_is_read_can_be_written_back_with_a_change(kit, model, data, seen):
    path = kit.file("a", data)
    assert (await model("read", path="a")).text == seen
    assert not (await model("write", path="a", content=f"new\n{seen}")).is_error
    assert (await model("read", path="a")).text == f"new\n{seen}"
    assert not (await model("write", path="a", content=seen)).is_error
    assert path.read_bytes() == data


async def test_new_lines_take_the_line_ends_of_the_file_and_a_new_file_gets_exactly_what_is_given(kit, model):
    path = kit.file("a", b"\xef\xbb\xbfa\r\nb\r\n")
    await model("read", path="a")
    await model("write", path="a", content="\ufeffx\ny\r\nz\n")
    assert path.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\nz\r\n"
    assert (await model("write", path="new/deep/b", content="é\r\n«0x1B»")).text == "Wrote new/deep/b (2 lines)."
    assert (kit.folder / "new/deep/b").read_bytes() == "é\r\n\x1b".encode()


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"\xef\xbb\xbfa\nb", "a", "x", b"\xef\xbb\xbfx\nb"),
        (b"a\n\xe9\r\n\n\r\nb\n", "a\n«0xE9»\n\n\nb", "x\n«0xE9»\n\n\ny", b"x\n\xe9\r\n\n\r\ny\n"),
        (b"caf\xe9 one", "one", "th«0xE9»", b"caf\xe9 th\xe9"),
        (SHIFT_JIS, "x = 1", "x = 2", SHIFT_JIS.replace(b"1", b"2")),
        ("a\r\n".encode("utf-16"), "a", "語\nb", "語\r\nb\r\n".encode("utf-16")),
        (b"a\rb\x0cc\n", "c", "é", "a\rb\x0cé\n".encode()),
    ],
)
async def test_every_other_byte_comes_through_an_edit(kit, before, old, new, after):
    path = kit.file("a", before)
    assert not (await kit.run("edit", path="a", old=old, new=new)).is_error
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "new", "said"),
    [
        (SHIFT_JIS, "x = '語'", "not UTF-8"),
        (SHIFT_JIS, "x = 2 × 3", "not UTF-8"),
        ("ы\nx = 1".encode("cp1251"), "x = 'é'", "If it is Latin-1, write «0xE9»"),
        (b"\xe9\nx = 1", "x = '\ufffd'", "not UTF-8"),
        ("é\nx = 1".encode(), "x = '«0xE9»'", "Unicode text"),
        ("x = 1".encode("utf-16"), "x = '«0xE9»'", "Unicode text"),
    ],
)
async def test_no_change_leaves_two_encodings_in_a_file(kit, model, before, new, said):
    path = kit.file("a", before)
    seen = (await model("read", path="a")).text
    assert said in (await model("edit", path="a", old="x = 1", new=new)).text
    assert said in (await model("write", path="a", content=seen.replace("x = 1", new))).text
    assert path.read_bytes() == before


PIECES = [
    "a",
    " ",
    "\n",
    "\r\n",
    "\r",
    "\x1b[2K",
    "\x0c",
    "\x85",
    "\u202e",
    "\ufeff",
    "é",
    "語",
    "ﾃｽ",
    "«0x0A»",
    "«0x",
    "»",
]
FORMS = [
    *((b"", name) for name in ("utf-8", "latin-1", "shift_jis", "gbk")),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
]


async def test_in_random_files_no_byte_outside_a_change_ever_differs(kit, model):
    chance = random.Random(0)
    for number in range(60):
        mark, encoding = chance.choice(FORMS)
        head, tail = ("".join(chance.choices(PIECES, k=chance.randrange(12))).encode(encoding, "ignore") for _ in "12")
        name, new = str(number), chance.choice(["", "new", "né", "語"])
        path = kit.file(name, before := mark + head + " <old> ".encode(encoding) + tail)
        seen = (await model("read", path=name)).text
        calls = {
            "edit": {"old": "<old>", "new": f"<{new}>"},
            "write": {"content": seen.replace("<old>", f"<{new}>")},
        }
        tool = chance.choice(list(calls))
        if (await model(tool, path=name, **calls[tool])).is_error:
            assert not new.isascii() and path.read_bytes() == before
        else:
            is_plain = not mark and (head + tail).decode(errors="ignore").encode() == head + tail
            assert path.read_bytes() == mark + head + f" <{new}> ".encode("utf-8" if is_plain else encoding) + tail


texts = st.lists(st.sampled_from([*PIECES, "\udce9"]), max_size=10).map("".join)


@settings(derandomize=True, deadline=None)
@given(texts)
def test_the_shown_form_survives_the_sanitizer_and_can_be_reversed(text):
    assert meant(clean(shown(text))) == text


lines = st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from(["\n", "\r\n"])), max_size=12)


@settings(derandomize=True, deadline=None)
@given(lines, st.lists(st.sampled_from("abcdefg"), max_size=12))
def test_rewriting_a_file_with_mixed_line_ends_gives_the_text_that_was_asked_for(old, new):
    file, wanted = FileText.decode("".join(map("".join, old)).encode()), "".join(f"{line}\n" for line in new)
    assert FileText.decode(file.spliced(differences(file.text, wanted))).text == wanted


async def test_lines_between_two_changes_keep_their_own_line_ends(kit, model):
    path = kit.file("a", b"first\none\r\n\ntwo\n\r\nlast\n")
    await model("read", path="a")
    await model("write", path="a", content="one\n\ntwo\n\nadded\nend\n")
    assert path.read_bytes() == b"one\r\n\ntwo\n\r\nadded\nend\n"
