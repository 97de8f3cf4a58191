import pytest

from vera.secrets.masking import MASK


async def test_an_edit_is_shown_as_a_diff_and_answered_in_a_line(kit):
    path = kit.file("a.py", "one\ntwo\nthree\n")
    path.chmod(0o751)
    action = kit.prepare("edit", path="a.py", old="two", new="2\n2")
    assert (action.approval.title, action.approval.detail_kind, action.approval.path) == ("Edit a.py", "diff", "a.py")
    assert action.approval.detail == "@@ -1,3 +1,4 @@\n one\n-two\n+2\n+2\n three"
    assert path.read_text() == "one\ntwo\nthree\n"
    output = await action.run(print)
    assert (output.text, output.diff, output.effect) == ("Edited a.py.", action.approval.detail, "changed")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("one\n2\n2\nthree\n", 0o751)
    assert (output.span, output.file_lines, output.whole) == ((2, 3), 4, False)
    assert output.digest == (await kit.run("read", path="a.py")).digest


@pytest.mark.parametrize(
    ("content", "old", "new", "said"),
    [
        ("x = 1\ny\nx = 1\n", "x = 1", "z", "matches 2 places (lines 1, 3). Add nearby text"),
        ("aaa", "aa", "b", "matches 2 places"),
        ("import os\n\ndef go():\n\treturn 1\n", "def go():\n\treturn 2", "", "line 3:\ndef go():\n\treturn 1"),
        ("one\n", "something else", "", "read the file again"),
        ("x = 2\n", "x = 1", "x = 2", "already holds"),
        ("a\nb\n", r"a\nb", "c", "a backslash and an n"),
        ("one\n", "", "x", "give a line next to it"),
        ("one\n", "one", "one", "the same"),
        (b"one\0", "one", "two", "binary"),
        ("a\n  x\nb\n    x\n", "\tx", "\ty", "only if whitespace is ignored, and then at lines 2, 4"),
        ("if a:\n    b\nc\n", "  if a:\n  b\n    c", "  d", "not found"),
    ],
)
async def test_a_failed_edit_helps_and_asks_nothing(kit, content, old, new, said):
    before = kit.file("a", content).read_bytes()
    action = kit.prepare("edit", path="a", old=old, new=new)
    output = await action.run(print)
    assert action.approval is None
    assert output.is_error and said in output.text and output.subject == "a"
    assert (kit.folder / "a").read_bytes() == before


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a  \nb\nc\n", "a\nb", "a\nx", "a  \nx\nc\n"),
        ("a\nb\n", "a \n", "", "b\n"),
        (
            "if a:\n    if b:\n        c\n",
            "if b:\n    c\n",
            "if d:\n    c\ne\n",
            "if a:\n    if d:\n        c\n    e\n",
        ),
        (
            "if b:\n    c\n",
            "    if b:\n        c",
            "    if b:\n        if d:\n            c",
            "if b:\n    if d:\n        c\n",
        ),
        ("f {\n\tx\n}\n", "f {\n    x\n}", "f {\n    if {\n        x\n    }\n}", "f {\n\tif {\n\t\tx\n\t}\n}\n"),
        ("a:\n    b\n", "a:\n  b", "a:\n  c:\n    b", "a:\n    c:\n        b\n"),
        ("    a: \n        b\n", "a:\n        b", "c:\n        b\n    d", "    c:\n        b\n    d\n"),
    ],
)
async def test_an_edit_that_misses_only_by_whitespace_is_fitted_to_the_file(kit, before, old, new, after):
    path = kit.file("a", before)
    assert "whitespace" in (await kit.run("edit", path="a", old=old, new=new)).text
    assert path.read_text() == after


async def test_replace_all_changes_every_place(kit):
    path = kit.file("a", b"x = 1\r\ny = x\nxx")
    output = await kit.run("edit", path="a", old="x", new="xz", replace_all=True)
    assert (output.text, output.span) == ("Edited a in 4 places.", None)
    assert path.read_bytes() == b"xz = 1\r\ny = xz\nxzxz"


@pytest.mark.parametrize(
    ("tool", "arguments", "after"),
    [
        ("Edit", {"file_path": "a", "old_string": "b", "new_string": "x", "replace_all": False}, "a x a"),
        ("edit", {"filePath": "a", "oldString": "a", "newString": "x", "replaceAll": True}, "x b x"),
        ("replace", {"file_path": "a", "old_string": "a", "new_string": "x", "allow_multiple": True}, "x b x"),
        ("replace", {"path": "a", "old": "a", "new": "x", "expected_replacements": 2, "instruction": "Do."}, "x b x"),
        ("replace", {"path": "a", "old": "a", "new": "x", "expected_replacements": 3}, "a b a"),
        (
            "edit",
            {"path": "a", "edits": [{"oldText": "a ", "newText": "x "}, {"oldText": "b", "newText": "y"}]},
            "x y a",
        ),
        ("MultiEdit", {"path": "a", "edits": [{"old": "b", "new": "x"}, {"old": "absent", "new": "y"}]}, "a b a"),
        ("edit", {"path": "a", "old": "b", "new": "x", "dry_run": True}, "a b a"),
        ("write_file", {"file_path": "a", "content": "x", "append": True}, "a b a"),
    ],
)
async def test_other_agents_arguments_are_honoured_or_refused(kit, tool, arguments, after):
    path = kit.file("a", "a b a")
    assert (await kit.run(tool, **arguments)).is_error == (after == "a b a")
    assert path.read_text() == after


async def test_an_empty_old_creates_a_file(kit):
    await kit.run("edit", file_path="a", old_string="", new_string="x\n")
    assert (kit.folder / "a").read_text() == "x\n"


SECRET = "q7Lm2Zx9Rt4Vb8Nc1Kd6Hs3"
SETTINGS = f'host = "a"\nconnect(password="{SECRET}", port=1)\ndebug = 1\n'


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("debug = 1", "debug = 2", SETTINGS.replace("debug = 1", "debug = 2")),
        (f'"{MASK}", port=1', f'"{MASK}", port=2', SETTINGS.replace("port=1", "port=2")),
        (
            SETTINGS.replace(SECRET, MASK),
            SETTINGS.replace(SECRET, MASK).replace("host", "name").replace("debug", "trace"),
            SETTINGS.replace("host", "name").replace("debug", "trace"),
        ),
        (f'"{MASK}"', "read_password()", SETTINGS.replace(f'"{SECRET}"', "read_password()")),
        ("1", "5", SETTINGS.replace("=1", "=5").replace("= 1", "= 5")),
        (SECRET, "none", SETTINGS.replace(SECRET, "none")),
    ],
)
async def test_an_edit_beside_a_masked_secret_works_and_leaves_it_alone(kit, model, old, new, after):
    path = kit.file("a.py", SETTINGS)
    assert MASK in (await model("read", path="a.py")).text
    assert not (await model("edit", path="a.py", old=old, new=new, replace_all=True)).is_error
    assert path.read_text() == after


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit", {"old": "debug = 1", "new": f'print("{MASK}")'}),
        ("edit", {"old": "masked]", "new": "shown]"}),
        ("edit", {"old": "password=", "new": "greeting="}),
        ("edit", {"old": "connect(password=wrong, port=1)", "new": "x"}),
        ("write", {"content": SETTINGS.replace(SECRET, MASK)}),
        ("write", {"content": SETTINGS.replace(SECRET, "fill-me-in")}),
    ],
)
async def test_no_change_writes_a_mask_or_loses_or_reveals_what_it_stands_for(kit, model, tool, arguments):
    path = kit.file("a.py", SETTINGS)
    await model("read", path="a.py")
    output = await kit.run(tool, path="a.py", **arguments)
    assert output.is_error and SECRET not in output.text and path.read_text() == SETTINGS
