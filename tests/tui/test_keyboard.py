from hypothesis import given, settings
from hypothesis import strategies as st
from textual.events import Key, Paste

from vera.tui.keyboard import Keyboard

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def heard(*pieces):
    keyboard = Keyboard()
    events = [event for piece in pieces for event in keyboard.feed(piece)] + list(keyboard.pause())
    return [event.key if isinstance(event, Key) else [event.text] for event in events if isinstance(event, Key | Paste)]


def kitty(phrase):
    return f"\x1b[0;;{':'.join(str(ord(character)) for character in phrase)}u"


def test_a_phrase_from_an_input_method_arrives_whatever_its_length():
    for phrase in ("请", "请帮我修复", "请帮我修复这个错误" * 20):
        assert heard(kitty(phrase)) == list(phrase)


def test_escape_alone_is_a_key_once_nothing_follows():
    keyboard = Keyboard()
    assert not list(keyboard.feed("\x1b"))
    assert [event.key for event in keyboard.pause()] == ["escape"]


def test_a_pause_inside_a_paste_does_not_end_it():
    keyboard = Keyboard()
    assert not [*keyboard.feed("\x1b[200~a\r\x1b[2"), *keyboard.pause()]
    assert [event.text for event in keyboard.feed("01~")] == ["a\r"]


SENT = {
    "a": ["a"],
    "\r": ["enter"],
    "\x1b[A": ["up"],
    "\x1b[13;2u": ["shift+enter"],
    "\x1b[<35;3;4M": [],
    kitty("请帮我修复这个"): list("请帮我修复这个"),
    "\x1b[200~x\r\x1b[31my\x1b\x1b[201~": [["x\r\x1b[31my\x1b"]],
}


@quick
@given(st.lists(st.sampled_from(list(SENT)), max_size=8), st.integers(1, 40))
def test_events_do_not_depend_on_how_the_input_is_cut(sent, step):
    text = "".join(sent)
    pieces = (text[at : at + step] for at in range(0, len(text), step))
    assert heard(*pieces) == [event for code in sent for event in SENT[code]]
