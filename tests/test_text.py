import pytest

from vera.text import clean


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("10%\r50%\r\x1b[32mdone\x1b[0m\r\n", "done\n"),
        ("hi\r\nthere\r\n".encode("utf-16-le").decode(), "hi\nthere\n"),
        ("text\r\x07\n", "text\n"),
    ],
)
def test_a_line_keeps_the_last_text_that_was_drawn_on_it(given, shown):
    assert clean(given) == shown
