import os
import shutil
import subprocess

import pytest

from vera.tools.files import search
from vera.tools.files.walk import list_files

TREE = {
    ".gitignore": "*.log\n!keep.log\nbuild/\n/top\ngen/**\n!gen/keep\ndocs/*.tmp\n\\\n",
    "src/.gitignore": "\ufeff!debug.log\r\nlocal.py\r\n",
    "only/.gitignore": "*\n!*/\n!*.py\n",
}
FILES = (
    "a.py x.log keep.log top build/out.py gen/x gen/keep docs/a.tmp docs/deep/a.tmp local.py src/a.py src/top "
    "src/local.py src/debug.log src/other.log src/build src/deep/b.ts only/a.txt only/deep/a.py app/[id]/page.ts"
)


@pytest.fixture
def tree(kit):
    for name, content in (TREE | dict.fromkeys(FILES.split(), "needle\n")).items():
        kit.file(name, content)


async def found(kit, tool, **arguments):
    return sorted(line.partition(":")[0] for line in (await kit.run(tool, **arguments)).text.splitlines())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_ignore_rules_agree_with_git_also_outside_a_repository(kit, tree):
    listed = list_files(kit.folder)
    run = {"cwd": kit.folder, "capture_output": True, "text": True, "check": True}
    subprocess.run(["git", "init"], **run)
    by_git = subprocess.run(["git", "ls-files", "-o", "--exclude-per-directory=.gitignore"], **run).stdout.split()
    assert sorted(listed) == sorted(by_git) == sorted(list_files(kit.folder))


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("*.py", "a.py local.py only/deep/a.py src/a.py"),
        ("./*.py", "a.py local.py"),
        ("src/*.py", "src/a.py"),
        ("src/**/*.{py,ts}", "src/a.py src/deep/b.ts"),
        ("*/deep/?.[pt][ys]", "only/deep/a.py src/deep/b.ts"),
        ("src/*.log", "src/debug.log"),
        ("app/[id]/*", "app/[id]/page.ts"),
        ("build/", "build/out.py"),
    ],
)
async def test_glob(kit, tree, pattern, paths):
    assert await found(kit, "glob", pattern=pattern) == paths.split()


async def test_grep_narrows_by_path_and_glob(kit, tree):
    assert await found(kit, "grep", pattern="needle", path="src", glob="*.{py,log}") == ["src/a.py", "src/debug.log"]
    assert await found(kit, "grep", pattern="needle", path="src", glob="src/deep/*") == ["src/deep/b.ts"]
    assert await found(kit, "grep", pattern="needle", path="x.log") == ["x.log"]
    assert (await kit.run("grep", pattern="absent")).text == "No matches."
    assert (await kit.run("glob", pattern="absent/*")).text == "No files match."


async def test_grep_gives_each_matching_line_once_with_its_number(kit):
    kit.file("a", b"one two one\r\n\r\ncaf\xe9 one\r\n")
    kit.file("big", "filler\n" * 300_000 + "one")
    kit.file("binary", b"\0one")
    os.mkfifo(kit.folder / "pipe")
    assert (await kit.run("grep", pattern="one$")).text == "a:1:one two one\na:3:caf\ufffd one\nbig:300001:one"
    assert (await kit.run("grep", pattern="^$", path="a")).text == "a:2:"


async def test_a_match_crosses_lines_only_if_the_pattern_names_a_line_end(kit):
    kit.file("a", "one\n\n  def two\nthree\n")
    assert (await kit.run("grep", pattern=r"^\s*def[^;]*")).text == "a:3:  def two"
    assert (await kit.run("grep", pattern=r"two\s+three")).text == "No matches."
    assert (await kit.run("grep", pattern=r"two\nthree")).text == "a:3:  def two"


async def test_a_long_line_is_cut_down_to_the_match(kit):
    kit.file("min.js", "x" * 1_000_000 + "needle" + "y" * 1_000_000)
    text = (await kit.run("grep", pattern="needle")).text
    assert "xneedley" in text and len(text) < 400


async def test_too_many_matches_say_so(kit):
    kit.file("a", "x\n" * 5000)
    output = await kit.run("grep", pattern="x")
    assert output.text.count("\n") == 499 and "first 500" in output.status


async def test_a_search_never_reads_what_would_need_approval(kit):
    kit.file("a", "token")
    for name in (".env", "keys/id_rsa", "../outside/notes", "../home/keys.json"):
        kit.file(name, "token=secret")
    (kit.folder / "file-link").symlink_to("../outside/notes")
    (kit.folder / "folder-link").symlink_to("../outside")
    (kit.folder / "alias").symlink_to(".env")
    output = await kit.run("grep", pattern="token")
    assert output.text == "a:1:token" and "4 files needing approval" in output.status
    assert "folder-link/notes" not in await found(kit, "glob", pattern="**")
    for path in (".env", "folder-link", ".."):
        assert kit.prepare("grep", pattern="token", path=path).approval
    for pattern in ("../*", "folder-link/*", f"{kit.root}/**"):
        assert kit.prepare("glob", pattern=pattern).approval
    approved = await found(kit, "grep", pattern="secret", path="..")
    assert approved == [f"{kit.root}/outside/notes", f"{kit.folder}/file-link"]
    assert (await kit.run("glob", pattern="../**/keys.json")).text == "No files match."


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"pattern": "go("}, "not a valid regex"),
        ({"pattern": "(?V1)(?V0)x"}, "not a valid regex"),
        ({"pattern": "(a|aa)+$"}, "takes too long"),
        ({"pattern": "((a{90}){90}){90}"}, "repeat"),
        ({"pattern": "a", "path": "absent"}, "does not exist"),
        ({"pattern": "a", "glob": "{a,b}" * 30}, "alternatives"),
    ],
)
async def test_a_bad_search_is_explained(kit, monkeypatch, arguments, said):
    monkeypatch.setattr(search, "REGEX_SECONDS", 0.1)
    kit.file("a", "a" * 200 + "b")
    output = await kit.run("grep", **arguments)
    assert output.is_error and said in output.text
