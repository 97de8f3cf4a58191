import difflib
from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from vera.messages.chat import ToolCall
from vera.tools.action import ToolError
from vera.tools.files.content import FileText
from vera.tools.files.patch import parse_patch, patch_splices

CODE = "def one():\n    return 0\n\ndef two():\n    return 0\n"
EVERY_KIND = (
    "*** Add File: new/b\n+b\n+\n*** Update File: a\n@@ def two():\n-    return 0\n+    return 2\n"
    "*** Update File: run\n*** Move to: bin/run\n@@\n-old\n+new\n*** Delete File: gone"
)


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


def files(kit):
    return {str(path.relative_to(kit.folder)): path.read_text() for path in kit.folder.rglob("*") if path.is_file()}


@pytest.fixture
def before(kit):
    kit.file("a", CODE)
    kit.file("run", "old\n").chmod(0o755)
    kit.file("gone", "x\n")
    return files(kit)


async def test_one_patch_adds_updates_moves_and_deletes_and_only_removals_ask_in_edits_mode(kit, model, before):
    kit.permissions.mode = "edits"
    result = await model("apply_patch", input=patch(EVERY_KIND))
    assert files(kit) == {"a": CODE[:-2] + "2\n", "new/b": "b\n\n", "bin/run": "new\n"}
    assert (kit.folder / "bin/run").stat().st_mode & 0o100
    assert model.asked == ["Delete run", "Delete gone"]
    assert len(result.changes) == 5 and "Deleted gone." in result.text
    assert "apply_patch" not in [spec.name for spec in kit.toolbox.specs]


async def test_a_no_to_the_last_question_leaves_every_file(kit, model, before):
    model.refuses = ["Delete gone"]
    assert (await model("apply_patch", input=patch(EVERY_KIND))).is_error
    assert len(model.asked) == 5 and files(kit) == before


async def test_a_failure_while_writing_takes_back_the_files_before_it(kit, model, before):
    result = await model("apply_patch", input=patch(f"{EVERY_KIND}\n*** Add File: new/b/c\n+x"))
    assert result.is_error and files(kit) == before
    assert (kit.folder / "run").stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("*** Update File: a\n-def three():\n+x", "not found"),
        ("*** Update File: a\n-    return 0\n+x", "several places (lines 2, 5)"),
        ("*** Update File: a\n@@ def three():\n-    return 0", "names no line"),
        ("*** Update File: a\ndef one():", "out of place"),
        ("*** Update File: a", "no hunk"),
        ("*** Update File: a\n*** Move to: run", "which exists"),
        ("*** Update File: absent\n+x", "does not exist"),
        ("*** Add File: a\n+x", "Read it first"),
        ("*** Add File: b\n+[trimmed; recall id=3]", "real text"),
        ("*** Update File: ./gone\n+x", "twice"),
        ("*** Delete File: link", "is a link"),
    ],
)
async def test_one_bad_section_stops_the_whole_patch(kit, model, before, section, said):
    (kit.folder / "link").symlink_to(".")
    result = await model("apply_patch", input=patch(f"*** Delete File: gone\n{section}"))
    assert result.is_error and said in result.text
    assert files(kit) == before and not model.asked


@pytest.mark.parametrize(
    ("old", "hunks", "new"),
    [
        (b"a\r\nb\r\n", " a\n+x\n b", b"a\r\nx\r\nb\r\n"),
        (b"a\nb", "-b\n+c", b"a\nc"),
        (b"a\n", "@@\n+b", b"a\nb\n"),
        (b"", "+b", b"b\n"),
        (b"a\nb\n", "@@ a\n+x", b"a\nx\nb\n"),
        (b"a\nb\na\n", "-a\n+x\n*** End of File", b"a\nb\nx\n"),
        (b"a\nb\na\n", "-a\n+x\n@@\n-a\n+y", b"x\nb\ny\n"),
        (b"a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", b"a\n\nc\n"),
        (b"\tif a: \n\t\tb\n", "     if a:\n-        b\n+        c", b"\tif a: \n\t\tc\n"),
        (b"A\nf\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", b"A\nf\nx\nB\nf\ny\n"),
        (b"f\nx\ny\n", "@@ f\n f\n-x\n+1\n@@ f\n-y\n+2", b"f\n1\n2\n"),
    ],
)
async def test_hunks_as_models_write_them_also_as_raw_text(kit, old, hunks, new):
    path = kit.file("a", old)
    output = await kit.toolbox.prepare(ToolCall("call", "apply_patch", patch(f"*** Update File: a\n{hunks}"))).run(
        print
    )
    assert (output.text, path.read_bytes()) == ("Edited a.", new)


async def test_a_patch_that_was_cut_off_is_refused(kit, before):
    assert "its last line" in (await kit.run("apply_patch", input="*** Begin Patch\n*** Add File: b\n+x")).text


def patched(text, body):
    (section, *_), file = parse_patch(patch(body)), FileText.decode(text.encode())
    return file.spliced(patch_splices(section.hunks, file.text)).decode()


unique_lines = st.lists(st.sampled_from(["a", "b", " c", "", "+d", "-e", "@@ f", "*** g", "h "]), unique=True)


@settings(derandomize=True, deadline=None)
@given(unique_lines, unique_lines)
def test_a_patch_made_from_two_texts_turns_the_first_into_the_second(old, new):
    assume(old != new)
    hunks = list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]
    old_text, new_text = ("".join(f"{line}\n" for line in lines) for lines in (old, new))
    assert patched(old_text, "\n".join(["*** Update File: a", *hunks])) == new_text


fragments = st.sampled_from(
    [*EVERY_KIND.split("\n"), *patch("*** End of File").split("\n"), " ", "-", "+", " old", "@@ x"]
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(fragments | st.text(max_size=4), max_size=8), st.sampled_from(["", "\n", "old", " old\n\nx\n", CODE]))
def test_any_text_is_applied_or_refused_and_adds_only_what_it_says(lines, text):
    body = "\n".join(["*** Update File: a", *lines])
    with suppress(ToolError):
        assert set(patched(text, body)) <= set(text + body)


async def test_a_file_that_a_patch_made_may_be_overwritten_but_not_one_that_it_moved(kit, model, before):
    await model("apply_patch", input=patch("*** Add File: b\n+b\n*** Add File: c\n+c"))
    await model("apply_patch", input=patch("*** Update File: a\n*** Move to: moved"))
    assert [(await model("write", path=name, content="x")).is_error for name in ("b", "moved")] == [False, True]
