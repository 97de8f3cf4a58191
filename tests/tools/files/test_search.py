import os
import subprocess

import pytest

from vera.tools.files.listing import list_files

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
    names_only = {"output_mode": "files_with_matches"} if tool == "grep" else {}
    return sorted((await kit.run(tool, **arguments, **names_only)).text.splitlines())


def git(folder, *words):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.split()


def test_ignore_rules_agree_with_git_also_outside_a_repository(kit, tree):
    listed = list_files(kit.folder)
    git(kit.folder, "init")
    assert listed == sorted(git(kit.folder, "ls-files", "-o", "--exclude-standard")) == list_files(kit.folder)


async def test_searches_see_what_git_sees_in_a_worktree_with_a_submodule(kit):
    library, main = kit.root / "library", kit.root / "main"
    for folder in (library, main):
        for name in ("tracked.log", "deleted"):
            kit.file(f"../{folder.name}/{name}", "needle")
        kit.file(f"../{folder.name}/.gitignore", "*.log\n")
        git(folder, "init")
        git(folder, "add", "-f", ".")
        git(folder, "commit", "-m", "Start")
    git(main, "worktree", "add", str(kit.folder))
    git(kit.folder, "submodule", "add", str(library), "sub")
    git(kit.folder, "init", "nested")
    git(kit.folder, "config", "core.excludesFile", str(kit.file("../ignore", "*.swp\n")))
    kit.file("../main/.git/info/exclude", "excluded\n")
    for name in ("a.log", "a.swp", "excluded", "new", "nested/a", "sub/a.log", "build.log/a"):
        kit.file(name, "needle")
    for name in ("deleted", "sub/deleted"):
        (kit.folder / name).unlink()
    seen = ["nested/a", "new", "sub/tracked.log", "tracked.log"]
    assert await found(kit, "grep", pattern="needle") == await found(kit, "glob", pattern="[!.]*") == seen
    assert await found(kit, "grep", pattern="needle", path="sub") == ["sub/tracked.log"]
    assert await found(kit, "grep", pattern="needle", path="build.log") == ["build.log/a"]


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
        ("src/d*/", "src/deep/b.ts"),
    ],
)
async def test_glob(kit, tree, pattern, paths):
    assert await found(kit, "glob", pattern=pattern) == paths.split()


async def test_grep_narrows_by_path_and_glob(kit, tree):
    assert await found(kit, "grep", pattern="needle", path="src", glob="*.{py,log}") == ["src/a.py", "src/debug.log"]
    assert await found(kit, "grep", pattern="needle", path="src", glob="src/deep/*") == ["src/deep/b.ts"]
    assert await found(kit, "grep", pattern="needle", path="x.log") == ["x.log"]
    for glob in ("src/deep/", f"{kit.folder}/src/*/*.ts", "b.ts, *.rs"):
        assert await found(kit, "grep", pattern="needle", glob=glob) == ["src/deep/b.ts"]
    assert "no file fits build/*" in (await kit.run("grep", pattern="needle", glob="build/*")).status
    assert (await kit.run("grep", pattern="absent")).text == "No matches."
    assert (await kit.run("glob", pattern="absent/*")).text == "No files match."


async def test_grep_gives_each_matching_line_once_under_its_file_and_counts_what_it_passes_over(kit):
    kit.file("-", b"one two one\r\n\r\ncaf\xe9\x1b one\r\n")
    kit.file("big", "filler\n" * 300_000 + "one")
    kit.file("wide", "é\r\none\r\n".encode("utf-16"))
    kit.file("binary", b"\0one")
    os.mkfifo(kit.folder / "pipe")
    output = await kit.run("grep", pattern="one$")
    assert output.text == "-\n1:one two one\n3:caf«0xE91B» one\n\nbig\n300001:one\n\nwide\n2:one"
    assert (output.gist, output.status) == (
        "-, big, wide",
        "[passed over 1 file with a match in binary data, such as binary]",
    )
    assert (await kit.run("grep", pattern="^$", path="-")).text == "-\n2:"
    assert (await kit.run("grep", pattern="caf«0xE91B»")).text == "-\n3:caf«0xE91B» one"


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"pattern": "[bcg]", "context": 1}, "a.py 1-a 2:b 3:c 4-d -- 6-f 7:g"),
        ({"pattern": "[ad]", "-C": 1, "-n": True, "output_mode": "content"}, "a.py 1:a 2-b 3-c 4:d 5-e"),
        ({"pattern": "C", "-i": True, "-A": 1}, "a.py 3:c 4-d"),
        ({"pattern": "c", "-B": 1, "type": "py"}, "a.py 2-b 3:c"),
        ({"pattern": "c", "path": "*.py"}, "a.py 3:c"),
        ({"pattern": "c", "type": "rust"}, "No matches."),
        ({"pattern": "c", "include": "*.md"}, "No matches."),
        ({"pattern": ".", "literal": True}, "No matches."),
        ({"pattern": ".", "head_limit": 1}, "a.py 1:a"),
        ({"pattern": ".", "output_mode": "count"}, "a.py:7"),
        ({"pattern": "(?<!a)b(?=$)"}, "a.py 2:b"),
        ({"pattern": "a.b", "multiline": True}, "a.py 1:a 2:b"),
    ],
)
async def test_context_and_the_options_of_other_agents(kit, arguments, text):
    kit.file("a.py", "a\nb\nc\nd\ne\nf\ng\n")
    assert (await kit.run("grep_search", **arguments)).text.replace("\n", " ") == text


async def test_a_pattern_that_is_no_regex_is_tried_as_plain_text(kit):
    kit.file("a", "go(1)")
    output = await kit.run("grep", pattern="go(")
    assert output.text == "a\n1:go(1)" and "plain text" in output.status


async def test_a_match_crosses_lines_only_if_the_pattern_names_a_line_end(kit):
    kit.file("a", "one\n\n  def two\nthree\n")
    assert (await kit.run("grep", pattern=r"^\s*def[^;]*")).text == "a\n3:  def two"
    assert (await kit.run("grep", pattern=r"two\s+three")).text == "No matches."
    assert (await kit.run("grep", pattern=r"two\nthree")).text == "a\n3:  def two\n4:three"


@pytest.mark.parametrize("pattern", [r"a\nb", "a\nb", r"a\n+[^\n]", r"a\r\nb", r"(?<!\n)a\n(?=b)b"])
async def test_a_line_end_in_a_pattern_matches_crlf_too(kit, pattern):
    kit.file("a", "a\r\nb\r\n")
    assert (await kit.run("grep", pattern=pattern)).text == "a\n1:a\n2:b"


async def test_a_long_line_is_cut_down_to_the_match(kit):
    kit.file("min.js", "x" * 1_000_000 + "needle" + "y" * 1_000_000)
    text = (await kit.run("grep", pattern="needle")).text
    assert "xneedley" in text and len(text) < 400


async def test_too_many_matches_stop_within_the_result_limit_and_say_so(kit):
    for number in range(600):
        kit.file(f"{number:03}", "x" * 20)
    output = await kit.run("grep", pattern="x")
    assert output.text.startswith("000\n") and len(output.text) < kit.workspace.result_bytes()
    assert f"only the first {output.text.count(':')} matches" in output.status
    kit.file("599", "last")
    assert (await kit.run("grep", pattern="last")).text == "599\n1:last"
    assert "first 2 of 600 files" in (await kit.run("find", pattern="*", path=".", limit=2)).status


async def test_a_search_never_reads_what_would_need_approval(kit):
    kit.file("a", "token")
    for name in (".env", "keys/id_rsa", "../outside/notes", "../home/keys.json"):
        kit.file(name, "token=secret")
    (kit.folder / "file-link").symlink_to("../outside/notes")
    (kit.folder / "folder-link").symlink_to("../outside")
    (kit.folder / "alias").symlink_to(".env")
    git(kit.folder, "init")
    output = await kit.run("grep", pattern="token")
    assert output.text == "a\n1:token" and "4 files needing approval" in output.status
    assert "folder-link/notes" not in await found(kit, "glob", pattern="**")
    for path in (".env", "folder-link", ".."):
        assert kit.prepare("grep", pattern="token", path=path).approval
    for pattern in ("../*", "folder-link/*", f"{kit.root}/**"):
        assert kit.prepare("glob", pattern=pattern).approval
    approved = await found(kit, "grep", pattern="secret", path="..")
    assert approved == [f"{kit.root}/outside/notes"]
    assert (await kit.run("glob", pattern="../**/keys.json")).text == "No files match."


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"pattern": "go("}, "not a valid regex"),
        ({"pattern": "(?V1)(?V0)x"}, "not a valid regex"),
        ({"pattern": "(?=a)(a|aa)+$"}, "takes too long"),
        ({"pattern": "a", "type": "nonsense"}, "no file type"),
        ({"pattern": "a", "path": "absent"}, "does not exist"),
        ({"pattern": "a", "glob": "{a,b}" * 30}, "alternatives"),
    ],
)
async def test_a_bad_search_is_explained(kit, arguments, said):
    kit.file("a", "a" * 200 + "b")
    output = await kit.run("grep", **arguments)
    assert output.is_error and said in output.text


async def test_a_tracked_folder_that_has_become_a_link_out_of_the_project_is_not_searched(kit):
    kit.file("docs/notes", "token")
    git(kit.folder, "init")
    git(kit.folder, "add", ".")
    (kit.folder / "docs").rename(kit.root / "outside")
    (kit.folder / "docs").symlink_to("../outside")
    output = await kit.run("grep", pattern="token")
    assert output.text == "No matches." and "1 file needing approval" in output.status
