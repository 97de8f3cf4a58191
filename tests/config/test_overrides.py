"""The eleven rows say what the policy does."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from vera.config.overrides import BUDGET, LIMIT, OVERRIDES, TARGET, TOKEN_TARGET, TOKEN_TRIGGER, TRIGGER
from vera.config.paths import Paths
from vera.config.policy import resolve
from vera.config.rows import override_rows
from vera.config.settings import Settings, Temporary
from vera.errors import UsageError


@pytest.fixture
def stored(tmp_path):
    return Settings(Paths.under(tmp_path))


def table(stored, served=None, model=""):
    return {row.key: row for row in override_rows(stored, model, served, "the server")}


def inert(stored, served=None):
    return {key: row.reason for key, row in table(stored, served).items() if not row.live}


def test_the_rows_at_8k(stored):
    stored.save({"context_limit": 8192})
    assert [(row.label, row.value, row.is_set, row.live) for row in table(stored).values()] == [
        ("Context limit", "8k tokens", True, True),
        ("Compaction trigger", "0.82", False, True),
        ("Compaction trigger tokens", "none", False, False),
        ("Summary target", "0.45", False, True),
        ("Summary target tokens", "none", False, False),
        ("Summary word cap", "3000", False, True),
        ("Retained user turns", "2", False, True),
        ("Tool result limit", "4,915 bytes", False, True),
        ("Tool result budget", table(stored)[BUDGET].value, False, True),
        ("Trim after turns", "3", False, True),
        ("Trim level", "normal", False, True),
    ]
    assert "summarizes at 6,717 of 8,192 tokens" in table(stored)[TRIGGER].status


def test_tokens_take_the_place_of_fractions_while_the_window_is_unknown(stored):
    assert inert(stored).keys() == {TRIGGER, TARGET}
    assert table(stored)[TOKEN_TRIGGER].value == "100k tokens"
    assert inert(stored, 32768).keys() == {TOKEN_TRIGGER, TOKEN_TARGET}


def test_a_row_names_what_overrules_it(stored, monkeypatch):
    stored.save({"context_limit": 65536})
    assert "8,192 tokens, from the server" in inert(stored, 8192)["context_limit"]
    assert "--context-limit sets it to 4k" in inert(Settings(stored.paths, {"context_limit": 4096}))["context_limit"]
    stored.temporary = Temporary(threshold=75, strategy="mechanical")
    assert "--threshold 75" in inert(stored)[TRIGGER]
    assert "mechanical" in inert(stored)["compaction.summary_word_cap"]
    stored.temporary = Temporary(auto=False)
    assert "auto-compact is off" in inert(stored)[TRIGGER]
    monkeypatch.setenv("VERA_TOOL_RESULTS__AGING_LEVEL", "tight")
    assert "VERA_TOOL_RESULTS__AGING_LEVEL sets it to tight" in inert(Settings(stored.paths))[OVERRIDES[-1].key]


def test_a_models_block_makes_a_row_inert_for_that_model_alone(stored):
    stored.save({"context_limit": 65536, "models": {"local/small": {"context_limit": "8k"}}})
    small, other = table(stored, model="local/small"), table(stored, model="hosted/large")
    assert small["context_limit"].value == "64k tokens" and not small["context_limit"].can_matter
    assert '"models" block for local/small in config.json sets it to 8k tokens' in small["context_limit"].status
    assert "6,717 of 8,192" in small[TRIGGER].status
    assert other["context_limit"].live and "of 65,536" in other[TRIGGER].status


def test_the_default_context_limit_is_the_served_window_also_while_a_limit_is_set(stored):
    stored.save({"context_limit": 8192})
    assert table(stored, 32768)["context_limit"].show(None) == "32k tokens"


def acted_on(policy):
    """A policy without the fields that only explain it, or that its strategy never reads."""
    word_cap = policy.word_cap if policy.strategy == "llm" else 0
    return replace(policy, window_source="", asked_target=0, asked_ceiling_bytes=0, word_cap=word_cap)


SITUATIONS = [Temporary(), Temporary(auto=False), Temporary(threshold=50), Temporary(strategy="mechanical")]


@pytest.mark.parametrize(("served", "temporary"), list(product([None, 8192, 200_000], SITUATIONS)))
def test_a_row_is_live_exactly_when_changing_it_changes_the_policy(stored, served, temporary):
    stored.temporary = temporary
    for row in table(stored, served).values():
        policies = set()
        for value in (*row.presets, 1024 if row.key == "context_limit" else None, None):
            stored.save({row.key: value})
            policies.add(acted_on(resolve(stored.config, temporary, served, "the server")))
        assert row.live == (len(policies) > 1), row.label


def test_a_value_equal_to_the_default_is_still_set_after_two_restarts(stored):
    defaults = {key: row.parse(row.value) for key, row in table(stored).items() if row.value != "none"}
    stored.save(defaults)
    for _ in range(2):
        restarted = Settings(stored.paths)
        restarted.save({"theme": "light"})
        assert {key: row.saved for key, row in table(restarted).items() if row.is_set} == defaults


def test_a_limit_above_the_budget_conflicts_from_either_row_but_the_default_never_does(stored):
    stored.save({LIMIT: 8192, BUDGET: 16384})
    limit, budget = table(stored)[LIMIT], table(stored)[BUDGET]
    assert "limit (32k bytes) must not exceed the tool result budget (16k bytes)" in limit.conflict(32768)
    assert "limit (8k bytes) must not exceed the tool result budget (4k bytes)" in budget.conflict(4096)
    assert not any((limit.conflict(16384), limit.conflict(None), budget.conflict(8192)))


def test_both_rows_say_when_the_budget_holds_the_limit_down(stored):
    stored.save({BUDGET: 8192})
    for key in (LIMIT, BUDGET):
        assert "The budget (8k bytes) holds the limit (64k bytes) down" in table(stored)[key].status
        assert "holds" not in table(stored, 8192)[key].status


@pytest.mark.parametrize("served", [None, 8192])
@pytest.mark.parametrize(
    ("saved", "key", "value", "doubt"),
    [
        ({}, TARGET, 0.82, ("0.82", "0.82")),
        ({}, TARGET, 0.81, None),
        ({}, TRIGGER, 0.3, None),
        ({TARGET: 0.6}, TRIGGER, 0.5, ("0.60", "0.50")),
        ({TARGET: 0.85, TRIGGER: 0.9}, TRIGGER, None, ("0.85", "0.82")),
        ({TARGET: 0.9}, TARGET, None, None),
        ({}, TOKEN_TARGET, 204800, ("200k tokens", "100k tokens")),
        ({TOKEN_TARGET: 8192}, TOKEN_TRIGGER, 8192, ("8k tokens", "8k tokens")),
        ({TARGET: 0.9}, "compaction.summary_word_cap", 10, None),
    ],
)
def test_a_target_at_or_above_its_trigger_is_questioned(stored, served, saved, key, value, doubt):
    stored.save(saved)
    assert table(stored, served)[key].doubt(value) == doubt


def test_a_target_is_also_held_against_a_temporary_threshold(stored):
    stored.temporary.threshold = 50
    assert table(stored, 8192)[TARGET].doubt(0.6) == ("0.60", "0.50")


def test_whatever_is_typed_is_refused_or_shown_in_a_form_that_reads_back(stored):
    @settings(max_examples=300)
    @given(st.sampled_from(list(table(stored).values())), st.text("0000123456789.,%kKm -e", max_size=9))
    def check(row, typed):
        try:
            value = row.parse(typed)
        except UsageError as error:
            assert " is not " in str(error)
        else:
            assert row.parse(row.show(value)) == value

    check()
