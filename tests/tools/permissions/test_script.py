"""The parser against bash itself, which is given no programs and only reports the words of each command."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vera.tools.permissions.script import parse

_PARTS = [
    *("a", "b", "é", "-x", "1", "2", "=", "c=d", ",", "..", "%", "@", ":") * 2,
    *(" a", " b ", " ") * 6,
    *(
        "'",
        '"',
        "'a b'",
        '"a;b"',
        "\\",
        "\\\n",
        " \\\n",
        "\n",
        "\t",
        "\r",
        "\f",
        "\xa0",
        "#",
        " #",
        "$",
        "`",
        "$(",
        "${",
    ),
    *(
        ";",
        "|",
        " | ",
        "&",
        "(",
        ")",
        "{",
        "}",
        "[",
        "]",
        "!",
        "! ",
        " 2>&1",
        " >/dev/null",
        "<<",
        "<<'a'\n",
        "\\;",
        "==",
    ),
    "\"$(cat <<'E'\na) b\nE\n)\"",
]
_REPORTER = r"""
command_not_found_handle() { local line; printf -v line '%s\37' "$@"; printf '%s\36' "$line" >&9; }
cat() { local text; IFS= read -rd '' text; printf %s "$text"; }
PATH=/nonexistent
while IFS= read -rd '' script; do (eval "$script"; wait) 9>&1 >/dev/null 2>&1 </dev/null; printf '\35'; done
"""


def _bash_reports():
    bash = shutil.which("bash")
    return bash and subprocess.run([bash, "-c", "((BASH_VERSINFO >= 4))"]).returncode == 0


@pytest.mark.skipif(not _bash_reports(), reason="needs bash 4")
def test_bash_runs_nothing_in_a_plain_script_but_the_pieces_that_were_judged(tmp_path):
    chance = random.Random(os.environ.get("FUZZ_SEED", 0))
    count = int(os.environ.get("FUZZ_COUNT", 3000))
    commands = ("z" + "".join(chance.choices(_PARTS, k=chance.randint(1, 9))) for _ in range(count))
    plain = {command: script for command in commands if (script := parse(command)).is_plain}
    given = "".join(f"{command}\0" for command in plain).encode()
    done = subprocess.run(["bash", "-c", _REPORTER], input=given, capture_output=True, cwd=tmp_path, timeout=600)
    reports = done.stdout.decode().split("\35")[:-1]
    differing = [
        (command, report)
        for (command, script), report in zip(plain.items(), reports, strict=True)
        if not {tuple(ran.split("\37")[:-1]) for ran in report.split("\36")[:-1]} <= {p.texts for p in script.pieces}
    ]
    assert not differing, "\n".join(map(repr, differing[:20]))
    assert sum(map(bool, reports)) > count / 10 and not list(tmp_path.iterdir())


_WORDS = (
    "cd git grep rg find sed cat rm bash -c eval xargs -r -e -- --x * ~ ~x .. / . '' \0 \ud800 é && ; | ( ) $( <<E \n"
)


@settings(max_examples=60)
@given(words=st.lists(st.sampled_from(_WORDS.split(" ")) | st.text(max_size=4), max_size=8), sandboxed=st.booleans())
def test_any_text_gets_an_answer(guard, words, sandboxed):
    guard.sandboxed, guard.permissions.mode = sandboxed, "edits"
    permit = guard.permit(" ".join(words))
    assert permit.question or permit.reach.sandboxed or parse(" ".join(words)).is_plain


@pytest.mark.parametrize("unit", ["(", "$(", "a && ", "a | ", "eval ", "cat <<E\n", "'", "x", "a=("])
def test_a_huge_or_deeply_nested_command_asks(guard, unit):
    assert guard.asks(unit * 1500)


def test_a_command_too_long_to_parse_asks_where_it_could_do_harm(guard):
    guard.sandboxed, guard.permissions.mode = True, "edits"
    assert "too long" in guard.permit("a | " * 30_000).question.approval.warning
