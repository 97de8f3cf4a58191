"""What the demo's user types, and what the stand-in answers."""

from typing import Any

from msgspec import Struct, field


class Answer(Struct, frozen=True):
    text: str
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


TESTS = {"command": "./test"}
ALL_TESTS = {"command": "./test -v"}
NOTE_CHANGE = {"command": "echo '- Free shipping at 50.00; tax is rounded.' >> CHANGES.md"}

TURNS = {
    "Two checkout tests fail. Find out why. Keep every amount in whole cents: no floats.": (
        Answer("I'll run the whole suite first.", "bash", ALL_TESTS),
        Answer("Both failures are in the cart's arithmetic.", "read", {"path": "cart.py"}),
        Answer(
            "There are two separate bugs in `cart.py`:\n\n"
            "1. **Shipping** uses `>`, so an order of exactly 50.00 is still charged. The constant is named "
            "`FREE_SHIPPING_FROM`, and the test agrees that 50.00 itself should ship free.\n"
            "2. **Tax** divides into a float and then truncates with `int()`. On 19.99 at 8.5% the exact tax is "
            "169.915 cents, which becomes 169 where the test expects 170.\n\n"
            "Neither touches `subtotal`, which is why the other checks pass. I have changed nothing yet."
        ),
    ),
    "Fix the shipping one first.": (
        Answer(
            "The threshold should include its own value.",
            "edit",
            {"path": "cart.py", "old": "subtotal() > FREE", "new": "subtotal() >= FREE"},
        ),
        Answer("", "bash", ALL_TESTS),
        Answer(
            "Shipping is fixed: an order of exactly 50.00 now ships free, and 49.99 is still charged 4.95. "
            "The comparison is made on the subtotal before tax, as it was, so no order changes price except those "
            "right on the threshold. One failure is left, the tax rounding."
        ),
    ),
    "Now the tax. Check what unit the rates are in.": (
        Answer("I'll look at the table before touching the formula.", "read", {"path": "rates.py"}),
        Answer(
            "The rates are whole numbers, in tenths of a per cent, so this needs no floats. Adding half the divisor "
            "before an integer division rounds to the nearest cent.",
            "edit",
            {
                "path": "cart.py",
                "old": "int(self.subtotal() * TAX_RATES[self.region] / 1000)",
                "new": "(self.subtotal() * TAX_RATES[self.region] + 500) // 1000",
            },
        ),
        Answer("", "bash", TESTS),
        Answer(
            "Tax now rounds to the nearest cent, in integers only:\n\n"
            "```python\ndef tax(self) -> int:\n"
            "    return (self.subtotal() * TAX_RATES[self.region] + 500) // 1000\n```\n\n"
            "| Subtotal | Rate | Exact | Before | Now |\n|--:|--:|--:|--:|--:|\n"
            "| 19.99 | 8.5% | 169.915 | 169 | 170 |\n| 10.00 | 8.5% | 85 | 85 | 85 |\n"
            "| 1.00 | 5.5% | 5.5 | 5 | 6 |\n\n"
            "An exact half rounds up. Python's own `round` would send it to the nearest even cent instead, and would "
            "need a float on the way. Tax is worked out once on the subtotal, not line by line, so the error on any "
            "order is at most half a cent."
        ),
    ),
    "Is anything else in there risky?": (
        Answer("I'll read it once more, as it is now.", "read", {"path": "cart.py"}),
        Answer(
            "Three things are worth knowing. None fails a test today.\n\n"
            "- **An unknown region** raises a bare `KeyError` from `tax()`, long after the cart was made. Checking "
            "the region when the cart is created would point at the real mistake.\n"
            "- **An empty cart** is charged 4.95 for shipping, because its subtotal is under the threshold. "
            "If a total is ever shown before the first item is added, it will look wrong.\n"
            "- **A negative quantity** is accepted by `add` and lowers the total. That may be how refunds are meant "
            "to work; if so, half a cent of refunded tax rounds towards zero, unlike the sale that it undoes.\n\n"
            "I would fix the first two and ask whoever owns refunds about the third. All three change behaviour that "
            "callers may rely on, so I have left them as they are."
        ),
    ),
    "Leave those. Draft the pull request.": (
        Answer(
            "## Fix free shipping at the threshold, and round tax\n\n"
            "Two checkout totals were a few cents or a few dollars off. Both fixes are one line of `cart.py`.\n\n"
            "### What changes for customers\n\n"
            "- An order of exactly 50.00 now ships free. Before, it was charged 4.95, although the shop promises free "
            "shipping from 50.00. Orders above and below that amount are not affected.\n"
            "- Tax is rounded to the nearest cent, with halves going up. Before, fractions of a cent were dropped, "
            "so about half of all orders will now be one cent dearer. No order changes by more than that.\n\n"
            "### Why this way\n\n"
            "Amounts stay in whole cents throughout. The rates in `rates.py` are already integers, in tenths of a "
            "per cent, so the tax can be found by multiplying, adding half the divisor and dividing once. That avoids "
            "both a float and a dependency on `decimal`, and gives the same answer on every platform.\n\n"
            "### Before you merge\n\n"
            "1. Stored orders keep the totals that they were placed with. Anything that recomputes an old total, such "
            "as a refund or a reprinted invoice, may now differ from the original by one cent.\n"
            "2. Reports that compare tax collected month by month will show a small step up on the day of release.\n"
            "3. If some region's law asks for rounding line by line, `tax()` will need a second rule.\n\n"
            "### Left for later\n\n"
            "An unknown region still raises `KeyError`, an empty cart is still charged for shipping, and negative "
            "quantities are still accepted. Each needs a decision from whoever owns checkout.\n\n"
            "### Rolling back\n\n"
            "Reverting this commit is enough, because no stored data changes shape. Orders placed in between would "
            "keep their corrected totals, so a rollback should be announced to support as well: they will see two "
            "orders for the same basket that differ by a cent, or by the price of shipping.\n\n"
            "### Release note\n\n"
            "> Orders of exactly 50.00 now get free shipping, as advertised. Tax is now rounded to the nearest cent "
            "instead of down, which can raise a total by one cent. Existing orders and invoices are not changed.\n\n"
            "### Testing\n\n"
            "`./test` covers both sides of the shipping threshold and the rounding of 19.99 at 8.5%."
        ),
    ),
    "Note it in CHANGES.md, and run everything one last time.": (
        Answer("", "bash", NOTE_CHANGE),
        Answer("", "bash", ALL_TESTS),
        Answer("", "grep", {"pattern": "float|int\\(| / ", "path": "cart.py"}),
        Answer("All 303 checks pass. Both fixes are in `cart.py`, and every amount is still a whole number of cents."),
    ),
}

# For whatever the user types afterwards, so that the context goes on filling.
AFTERWARDS = (
    Answer(
        "I'm a scripted stand-in and can't follow that, but I can fill the window a little more.", "bash", ALL_TESTS
    ),
    Answer("Try `/context`, `/compact --preview` or `/settings`. For real work, leave the demo and use `/model`."),
)

SUMMARY = """\
## Context
Fixing two failing checkout tests. (Scripted by the stand-in.)
## Decisions
Amounts stay in whole cents. Half a cent rounds up.
## Files modified
cart.py: `>=` for free shipping; integer rounding in `tax()`.
## Tools used
./test, read, edit.
## Open questions / TODO
Run ./test -v once more."""
