import difflib
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from vera.diffs import hunk_sides, line_counts
from vera.tui.theme import PALETTES
from vera.tui.transcript.diffs import diff_parts
from vera.tui.transcript.painter import Painter
from vera.tui.transcript.parts import LIMIT, Diff

quick = settings(derandomize=True, deadline=None, max_examples=80, database=None)


def drawn(diff, path="a.py", width=60, colour=True):
    painter = Painter(PALETTES["vera-dark"], width, colour=colour)
    return [strip for part in diff_parts(path, diff) for strip in painter.draw(part)]


def lines(diff, **options):
    return [strip.text[3:].rstrip() for strip in drawn(diff, **options)]


def marked(diff):
    return [[segment.text for segment in strip if segment.style.underline] for strip in drawn(diff, "", colour=False)]


def test_lines_have_their_numbers_and_signs_and_a_gap_between_hunks_shows():
    diff = "@@ -8,2 +8,3 @@\n a\n-b\n+c\n+d\n@@ -99 +100 @@\n-e\n\\ No newline at end of file\n+e"
    assert lines(diff) == [
        "  8   a",
        "  9 - b",
        "  9 + c",
        " 10 + d",
        "  ⋮",
        " 99 - e",
        "    \\ No newline at end of file",
        "100 + e",
    ]


def test_a_wrapped_line_keeps_its_sign_and_its_indentation():
    assert lines("@@ -0,0 +1 @@\n+\tcall(first, second, third)", width=32) == [
        "1 +     call(first, second,",
        "  +     third)",
    ]


def test_the_words_that_changed_are_marked_without_colour_too_unless_the_line_was_rewritten():
    assert marked("@@ -1 +1 @@\n-total = price * count\n+total = cost * count + 1") == [["price"], ["cost", " + 1"]]
    assert marked("@@ -1 +1 @@\n-total = price * count\n+raise Missing(name)") == [[], []]


def test_a_changed_line_is_compared_with_its_old_self_across_lines_that_were_added():
    diff = "@@ -1 +1,2 @@\n-total = price * count\n+check(cart)\n+total = cost * count"
    assert marked(diff) == [["price"], [], ["cost"]]


def test_code_takes_the_colours_of_the_language_of_its_file():
    def colours(path):
        return len({segment.style.color for segment in drawn("@@ -1 +1 @@\n return 'a' + 1", path)[0]})

    assert colours("src/a.py") == colours("notes") + 3


def test_each_of_several_files_is_named_and_a_line_that_looks_like_a_header_is_not_taken_for_one():
    diff = "--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- old\n+++ new\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
    assert lines(diff) == ["q.sql", "1 - -- old", "1 + ++ new", "", "gone  deleted", "1 - x"]
    assert line_counts(diff) == (1, 2)
    assert list(hunk_sides(diff)) == [("q.sql", "-- old\n", "++ new\n"), ("gone", "x\n", "")]


def test_characters_that_would_hide_are_spelt_out():
    assert lines("@@ -0,0 +1 @@\n+a\rb\x1b[2K\u202e") == [r"1 + a\rb\x1b[2K\u202e"]


def test_a_huge_diff_or_line_comes_in_small_parts():
    for diff in ("@@ -0,0 +1 @@\n+" + "x" * 50_000, "@@ -0,0 +1,50000 @@" + "\n+x" * 50_000):
        parts = diff_parts("a.js", diff)
        assert max(len(part.text) for part in parts) < 3 * LIMIT
        assert sum(part.text.count("x") for part in parts) == 50_000


files = st.lists(st.sampled_from(["", "a", "-- b", "++ c", "@@ -1 +1 @@", "  d = '", "字 e"]), max_size=25)


@quick
@given(files, files)
def test_every_line_shows_under_the_number_that_it_has_in_its_file(old, new):
    parts = diff_parts("", "\n".join(difflib.unified_diff(old, new, "f.py", "f.py", lineterm="", n=1)))
    shown = [line for part in parts if isinstance(part, Diff) for line, _ in part.lines]
    assert all((old if line.sign == "-" else new)[line.number - 1] == line.text for line in shown)
    assert sum({"+": 1, "-": -1, " ": 0}[line.sign] for line in shown) == len(new) - len(old)


PIECES = ["\n", "\n+", "\n-", "\n ", "\n\\", "\n@@ -1,3 +1,3 @@", "\n--- ", "\n+++ a.py", "\t", "字", "'''", "x " * 40]


@quick
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join), st.integers(1, 90))
def test_any_text_draws_as_full_lines_without_control_characters(diff, width):
    for strip in drawn(f"@@ -1,4 +1,4 @@\n{diff}", width=width):
        assert sum(segment.cell_length for segment in strip) == width
        assert not re.search(r"[\x00-\x1f\x7f-\x9f]", strip.text)
