import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.context.kit import Log
from tests.support.talk import prose
from vera.context.compaction.trim import Trimmer
from vera.context.failures import failed_tests
from vera.messages import markers

FILLER = prose(400)
FAILURES = {
    "pytest": ("FAILED t/test_a.py::test_x - assert 1 == 2\nERROR t/test_b.py", ["t/test_a.py::test_x", "t/test_b.py"]),
    "pytest -v": ("t/a.py::test_x FAILED   [ 50%]\nt/a.py::test_y PASSED\nFAILED t/a.py::test_x", ["t/a.py::test_x"]),
    "unittest": ("FAIL: test_x (a.T.test_x)\nFAILED (failures=1)", ["test_x (a.T.test_x)"]),
    "go": ("--- FAIL: TestX (0.02s)\n    --- FAIL: TestX/empty (0.00s)\nFAIL", ["TestX", "TestX/empty"]),
    "cargo": ("test a::x ... FAILED\ntest a::y ... ok\ntest result: FAILED. 1 passed", ["a::x"]),
    "jest": ("  ✓ adds (1 ms)\n  ✕ rounds half up (3 ms)", ["rounds half up"]),
    "TAP": ("ok 1 - adds\nnot ok 2 - rounds", ["rounds"]),
    "none": ("3 passed, 0 failed\nif FAILED in line:", []),
}


@pytest.mark.parametrize(("output", "names"), FAILURES.values(), ids=FAILURES)
def test_failed_tests_are_found(output, names):
    assert failed_tests(output) == names


def after_a_trim(log):
    log.answer().ask()
    return log.trim(Trimmer(log.snapshot()).plan(0).rewrites()).text()


def turn():
    return Log().ask()


NOTES = {
    "a read": (turn().read("a.py", "a", span=(40, 90)), "[trimmed: a.py lines 40-90; recall id=3]"),
    "an outdated read": (
        turn().read("a.py", "a").read("a.py", "b"),
        "[trimmed: a.py lines 1-100, outdated; recall id=3]",
    ),
    "a search": (turn().call({}, FILLER, gist="hits in a.py, b.py"), "[trimmed: hits in a.py, b.py; recall id=3]"),
    "failing tests": (
        turn().call({}, f"{FILLER}\nFAILED t.py::a\nFAILED t.py::b\n==== 2 failed ====", effect="ran", is_error=True),
        "failed then: t.py::a, t.py::b; recall id=3]",
    ),
    "a log that only mentions errors": (
        turn().call({}, f"ERROR: disk slow\n● a.service\n{FILLER}", effect="ran"),
        "; ok;",
    ),
    "tests that failed behind a pipe": (
        turn().call({}, f"{FILLER}\nFAILED t.py::a", effect="ran"),
        "failed then: t.py::a;",
    ),
    "another failure": (
        turn().call({}, f"a.c:3:1: error: no such type\n{FILLER}", effect="ran", is_error=True),
        "failed then: a.c:3:1: error: no such type; recall id=3]",
    ),
    "a change keeps its path": (turn().edit("deep/" * 30, "e"), f'"{"deep/" * 30}", "text": "[trimmed; recall id=2]"'),
    "a run of steps": (
        turn().read("a.py", "a").edit("b.py", "b").run("x", changing=["c.py"]),
        "[trimmed: your 3 tool calls; changed b.py; commands changed c.py; read a.py; recall id=2 to 7]",
    ),
    "the reason for a refusal is never trimmed": (
        turn().run("x").call({}, f"Refused: {FILLER}", outcome="refused", reason=FILLER).run("y").run("z"),
        FILLER,
    ),
}


@pytest.mark.parametrize(("log", "note"), NOTES.values(), ids=NOTES)
def test_a_note_says_what_left(log, note):
    assert note in after_a_trim(log)


def test_a_note_is_fixed_once_written():
    log = turn().read("a", "a", 40).call({"text": FILLER}, "Done.")
    assert "[trimmed" in after_a_trim(log) and not Trimmer(log.snapshot()).plan(0).rewrites()


@given(st.text(), st.text().filter(lambda text: "\n" not in text), st.integers(1, 10**6))
def test_every_marker_is_recognized_at_the_end_of_a_line(before, about, number):
    for marker in (
        markers.trimmed(number, about),
        markers.trimmed(number, about, number + 3),
        markers.cut(number, 500, "all of it is in /a/b.txt"),
        markers.part_of_file(1, number, 9, stopped_early=True),
    ):
        assert markers.markers_in(f"{before}\n  x … {marker} \r\nmore")[-1] == marker
        assert not markers.markers_in(f'print("{marker}")')
