"""config.json as people save it, and as Vera saves it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.errors import ConfigError

TEXT = '{\n  "context_limit": 8192,\n  "compaction": {"trigger_fraction": 0.7}\n}\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.json"


def load(file, flags=None):
    return Settings(Paths.under(file.parent), flags)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        *(f"// mine{end}{TEXT}".replace("\n", end).encode() for end in ("\n", "\r\n", "\r")),
        TEXT.replace("0.7}", "/* low */ 0.7,},").encode(),
        *(TEXT.replace("8192", size).encode() for size in ('"8k"', '"8K"', '"8,192"', '" 8192 "', "8192.0")),
        *(TEXT.replace("0.7", share).encode() for share in ('"70%"', '"70 %"', '"0.7"', '".7"')),
    ],
)
def test_every_usual_spelling_reads_the_same_and_survives_a_save(file, data):
    file.write_bytes(data)
    load(file).save({"theme": "light"})
    config = load(file).config
    assert (config.context_limit, config.compaction.trigger_fraction, config.theme) == (8192, 0.7, "light")


@pytest.mark.parametrize("data", [b"", b" \r\n", b"\xef\xbb\xbf", b"{}", b'{"context_limit": null}'])
def test_an_empty_file_means_the_defaults(file, data):
    file.write_bytes(data)
    assert not load(file).is_set("context_limit")
    load(file).save({"context_limit": 4096})
    assert json.loads(file.read_bytes()) == {"context_limit": 4096}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('{/* a\nb */\n"theme": "dark"\n"effort": "low",}', ["line 4", "','"]),
        ('{\n# mine\n"theme": "dark"}', ["line 2", "//"]),
        ('{\n/* mine\n"theme": "dark"}', ["line 2", "*/"]),
        ("{“theme”: “dark”}", ["line 1", "plain double quotes"]),
        ("[]", ["one JSON object"]),
        ('{"theme": "dark", "theme": "light"}', ['"theme" is given twice']),
        ('{"context_limt": 1}', ["context_limt", "context_limit"]),
        ('{"trigger_fraction": 0.5}', ['"trigger_fraction" inside "compaction"']),
        ('{"context_limit": "8.192"}', ["context_limit", "8.192", "8k"]),
        ('{"context_limit": 0}', ["context_limit", "positive"]),
        ('{"context_limit": true}', ["context_limit", "positive"]),
        ('{"compaction": {"trigger_fraction": 82}}', ["compaction.trigger_fraction", "82%"]),
        ('{"compaction": {"trigger_fraction": "0,82"}}', ["0,82", "0.82"]),
        ('{"compaction": 3}', ["compaction"]),
        ('{"tool_results": {"ceiling_bytes": "64k", "total_budget_bytes": "8k"}}', ["64k", "8k"]),
        ('{"models": {"a/b": {"context_limt": 1}}}', ["models.a/b", "context_limt", "context_limit"]),
        ('{"models": {"a/b": {"aging_level": "lean"}}}', ["models.a/b", '"aging_level" inside "tool_results"']),
        ('{"models": {"a/b": {"compaction": {"notify": false}}}}', ["models.a/b.compaction", "notify"]),
        ('{"models": {"qwen": {}}}', ["models.qwen", "PROVIDER/NAME"]),
        ('{"models": {"a/b": {"tool_results": {"ceiling_bytes": 9, "total_budget_bytes": 7}}}}', ["a/b", "(9)", "(7)"]),
        (
            '{"tool_results": {"ceiling_bytes": 9}, "models": {"a/b": {"tool_results": {"total_budget_bytes": 7}}}}',
            ["models.a/b", "(9)", "(7)"],
        ),
    ],
)
def test_a_broken_file_is_explained_and_never_overwritten(file, text, named):
    running = load(file)
    file.write_text(text)
    for attempt in (lambda: load(file), lambda: running.save({"compaction.mode": "aggressive"})):
        with pytest.raises(ConfigError) as raised:
            attempt()
        assert all(part in str(raised.value) for part in (str(file), *named))
    assert file.read_text() == text
    assert running.config.compaction.mode == "conservative"


def test_a_save_keeps_what_was_edited_by_hand_meanwhile(file):
    running = load(file)
    file.write_text('{"context_limit": "8k", "mcpServers": {"a": {"command": "a", "extra": "é"}}}')
    running.save({"compaction.retained_user_turns": 4})
    assert json.loads(file.read_text()) == {
        "context_limit": "8k",
        "mcpServers": {"a": {"command": "a", "extra": "é"}},
        "compaction": {"retained_user_turns": 4},
    }


COMMENTED = """\
// Vera at home
{
    "base_url": "http://127.0.0.1:8080/v1", // not a comment: the // in the address
    /* the card has 8 GB */
    "context_limit": "8k",
    "compaction": {
        // summarize early
        "trigger_fraction": 0.7,
    },
}
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        ({"context_limit": 4096}, '"8k"', "4096"),
        ({"context_limit": None}, '    "context_limit": "8k",\n', ""),
        ({"theme": "light"}, "    },\n", '    },\n    "theme": "light",\n'),
        ({"compaction.auto": False}, "0.7,\n", '0.7,\n        "auto": false,\n'),
        ({"compaction.trigger_fraction": None}, COMMENTED[COMMENTED.index('"comp') : -3], "// summarize early"),
    ],
)
def test_a_save_changes_its_key_and_keeps_comments_and_layout(file, end, change, old, new):
    file.write_text(COMMENTED, newline=end)
    load(file).save(change)
    assert file.read_bytes().decode() == COMMENTED.replace(old, new).replace("\n", end)


def test_a_symlinked_file_stays_a_symlink(file, tmp_path):
    real = tmp_path / "dotfiles" / "vera.json"
    real.parent.mkdir()
    real.write_text(TEXT)
    file.symlink_to(real)
    load(file).save({"context_limit": None})
    assert file.is_symlink()
    assert json.loads(real.read_text()) == {"compaction": {"trigger_fraction": 0.7}}


def test_a_read_only_file_is_reported_and_left_alone(file):
    file.write_text(TEXT)
    file.chmod(0o444)
    with pytest.raises(ConfigError, match="read-only"):
        load(file).save({"context_limit": 1})
    assert file.read_text() == TEXT


def test_a_new_file_is_private(file):
    load(file).save({"theme": "light"})
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_flag_beats_a_variable_beats_the_file_and_neither_is_saved(file, monkeypatch):
    file.write_text(TEXT)
    monkeypatch.setenv("VERA_CONTEXT_LIMIT", "16k")
    monkeypatch.setenv("VERA_COMPACTION__SUMMARY_WORD_CAP", "500")
    assert load(file).config.context_limit == 16384
    flagged = load(file, {"context_limit": 4096})
    flagged.save({"theme": "light"})
    compaction = flagged.config.compaction
    assert (flagged.config.context_limit, compaction.summary_word_cap, compaction.trigger_fraction) == (4096, 500, 0.7)
    assert json.loads(file.read_text()) == json.loads(TEXT) | {"theme": "light"}


def test_a_models_block_beats_the_top_level_key_by_key_and_yields_to_a_flag(file):
    own = {"context_limit": "4k", "compaction": {"summary_word_cap": 99, "trigger_fraction": None}}
    file.write_text(json.dumps(json.loads(TEXT) | {"models": {"local/qwen2.5:7b": own}}))
    config = load(file).config_for("local/qwen2.5:7b")
    assert (config.context_limit, config.compaction.summary_word_cap) == (4096, 99)
    assert config.compaction.trigger_fraction == 0.7
    assert load(file).config_for("local/other").context_limit == 8192
    assert load(file, {"context_limit": "2k"}).config_for("local/qwen2.5:7b").context_limit == 2048


@pytest.mark.parametrize("block", [{"headers": "sk-private"}, {"headers": {"X-Key": ["sk-private"]}}])
def test_an_error_never_quotes_a_header(file, block):
    file.write_text(json.dumps({"providers": {"a": {"base_url": "http://a", **block}}}))
    with pytest.raises(ConfigError, match=r"providers\.a\.headers") as raised:
        load(file)
    assert "sk-private" not in str(raised.value)


SAVER = """
import sys
from pathlib import Path
from vera.config.paths import Paths
from vera.config.settings import Settings

paths, key = Paths.under(Path(sys.argv[1])), sys.argv[2]
settings = Settings(paths)
for count in range(1, 101):
    settings.save({"compaction." + key: count})
    assert getattr(Settings(paths).config.compaction, key) == count, "the other process undid this save"
"""


def test_two_processes_saving_different_keys_lose_nothing(file):
    keys = ("summary_word_cap", "retained_user_turns")
    savers = [subprocess.Popen([sys.executable, "-c", SAVER, file.parent, key]) for key in keys]
    assert [saver.wait() for saver in savers] == [0, 0]
    assert json.loads(file.read_text()) == {"compaction": dict.fromkeys(keys, 100)}


def test_the_example_file_loads(file):
    file.write_bytes((Path(__file__).parents[2] / "config.json.example").read_bytes())
    assert load(file).config.model == "local/qwen3-coder"
