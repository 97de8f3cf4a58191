import pytest

from vera.context.what_if.needs import Call, Need, Needs
from vera.context.what_if.scoring import Scorecard

LINE = "total = price_in_cents * quantity + shipping"


def test_a_request_pays_in_full_only_from_its_first_new_block():
    card = Scorecard()
    cached = [card.step(list(texts), [100] * len(texts), Need()).cached for texts in ("ab", "abc", "aXc", "abcd")]
    assert cached == [0, 200, 100, 300]
    assert card.score.billed == pytest.approx(0.1 * 600 + 1.25 * 600)


def test_a_summary_pays_for_its_output_and_warms_the_cache():
    card = Scorecard()
    card.summary(["a", "b", "ask"], [100, 100, 10], written=50)
    assert (card.score.summaries, card.score.steps, card.score.billed) == (1, 0, 1.25 * 210 + 5 * 50)
    assert card.step(["a", "b", "c"], [100] * 3, Need()).cached == 200


@pytest.mark.parametrize(
    ("call", "sent", "blind", "lost"),
    [
        (Call(LINE, "", replaced=LINE), f"12\t{LINE}", 0, 0),
        (Call(LINE, "", replaced=LINE), "price_in_cents", 1, 1),
        (Call("grep price_in_cents", ""), "[trimmed]", 0, 1),
        (Call("grep price_in_cents", ""), "about price_in_cents", 0, 0),
        (Call("grep quantity", ""), "[trimmed]", 0, 0),
        (Call("def brand_new_name():", ""), "[trimmed]", 0, 0),
    ],
)
def test_a_step_is_lost_if_it_repeats_what_it_had_seen_and_no_longer_has(call, sent, blind, lost):
    needs, card = Needs(), Scorecard()
    needs.of_next_step([Call("", f"12\t{LINE}\n")])
    card.step([sent], [1000], needs.of_next_step([call]))
    assert (card.score.blind, card.score.lost) == (blind, lost)
    assert card.score.cost - card.score.billed == lost * (0.1 * 1000 + 1550)
