import re

from hypothesis import given, settings
from hypothesis import strategies as st

from vera.tui.theme import PALETTES
from vera.tui.transcript.painter import Painter
from vera.tui.transcript.parts import LIMIT, Code, Prose, slices
from vera.tui.transcript.splitter import Splitter

PIECES = [
    *(
        "\n",
        "\n\n",
        " ",
        "    ",
        "\t",
        "```",
        "```python\n",
        "~~~\n",
        "- ",
        "1. ",
        "> ",
        "# ",
        "---",
        "**",
        "`",
        "[/x]",
    ),
    *(
        "| a | b |\n|-|-|\n",
        "| 1 | 2 |\n",
        "word ",
        "字",
        "\x1b[2J",
        "\x1b",
        "\r",
        "&#13;",
        "<b>",
        "x" * 900,
        "y " * 500,
    ),
]
markdown = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=40).map("".join)
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def split(*deltas):
    splitter = Splitter()
    for delta in deltas:
        splitter.feed(delta)
        splitter.parts()
    return splitter.parts()


def drawn(text, width=60):
    painter = Painter(PALETTES["vera-dark"], width)
    return [strip for part in split(text) for strip in painter.draw(part)]


def lines(text, width=60):
    return [strip.text[3:].rstrip() for strip in drawn(text, width)]


@quick
@given(markdown, st.integers(1, 700))
def test_parts_do_not_depend_on_how_the_text_arrives(text, step):
    assert split(*(text[at : at + step] for at in range(0, len(text), step))) == split(text)


@quick
@given(markdown, st.integers(1, 100))
def test_any_text_draws_as_full_lines_without_control_characters(text, width):
    for strip in drawn(text, width):
        assert strip.cell_length == width
        assert not re.search(r"[\x00-\x1f\x7f-\x9f]", strip.text)


@quick
@given(st.lists(st.sampled_from(["\n", "\n\n", "\n```\n", "\n- ", "\n    ", "\n> ", " Ω", " Ω" * 700]), max_size=30))
def test_no_word_is_lost_or_repeated(pieces):
    text = "".join(pieces)
    assert sum(part.text.count("Ω") for part in split(text)) == text.count("Ω")


@quick
@given(markdown)
def test_slices_are_short_and_lose_only_the_space_they_are_cut_at(text):
    pieces = list(slices(text))
    assert max(map(len, pieces)) <= LIMIT
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_an_endless_fence_paragraph_list_or_table_is_cut_into_parts_that_stay_as_they_are():
    for start, unit in [("```py\n", "x = 1\n"), ("", "word "), ("", "x"), ("", "- item\n"), ("a|b\n-|-\n", "1|2\n")]:
        earlier, later = split(start + unit * 9_000), split(start + unit * 18_000)
        assert max(len(part.text) for part in later) < 3 * LIMIT
        assert later[: len(earlier) - 2] == earlier[:-2] != []


def test_a_fence_holds_blank_lines_and_shorter_fences():
    assert split("````md\na\n\n```\nb\n````\nafter")[::2] == [Code("a\n\n```\nb", "md"), Prose("after")]


def test_a_fence_inside_a_list_keeps_its_place_and_the_numbering_goes_on():
    text = "1. Run\n   ```sh\n   make\n   ```\n   and wait\n2. Done"
    assert lines(text) == ["1. Run", "", "     make", "", "   and wait", "2. Done"]


def test_markdown_is_laid_out_and_what_only_looks_like_markup_stays():
    text = "# Title\n\n**Bold** List<int> __init__ [x](http://a.test) [/b]\n\n- one\n  - two\n\n> quoted\n\n    a  *b*"
    assert [line for line in lines(text) if line] == [
        "Title",
        "Bold List<int> __init__ x (http://a.test) [/b]",
        "• one",
        "  • two",
        "│ quoted",
        "  a  *b*",
    ]


def test_absurd_nesting_is_shown_as_it_was_written():
    text = "*" * 950 + "a" + "*" * 950
    assert "".join(lines(text)) == text


def test_a_wide_table_wraps_its_cells_and_loses_nothing():
    table = lines("| name | meaning |\n|-|-|\n| a | one two three four five six |", width=30)
    assert table == ["name   meaning", "────   ───────────────────", "a      one two three four", "       five six"]


def test_a_column_can_be_aligned_to_the_right():
    assert lines("| size | name |\n|--:|-|\n| 7 | a |")[-1] == "   7   a"


def test_an_open_fence_lays_out_only_its_new_lines():
    painter = Painter(PALETTES["vera-dark"], 60)
    before, after = (painter.draw(split(f"```python\nx = 1\n{more}")[0]) for more in ("y", "y = 2\nz"))
    assert after[0] is before[0]
    assert [strip.text.strip() for strip in after] == ["x = 1", "y = 2", "z"]


def test_code_is_highlighted_by_its_language():
    def colours(language):
        return {segment.style.color for segment in drawn(f"```{language}\nreturn 'a' + 1\n```")[0]}

    assert len(colours("python")) == 4
    assert len(colours("no-such-language")) == 1
