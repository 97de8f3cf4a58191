"""The small project that the demo works on."""

import os
import shlex
import sys
from pathlib import Path

_CART = '''"""A shopping cart. Amounts are in cents."""

from dataclasses import dataclass, field

from rates import TAX_RATES

FREE_SHIPPING_FROM = 5000
SHIPPING = 495


@dataclass
class Cart:
    region: str
    lines: list[tuple[str, int, int]] = field(default_factory=list)

    def add(self, name: str, price: int, quantity: int = 1) -> None:
        self.lines.append((name, price, quantity))

    def subtotal(self) -> int:
        return sum(price * quantity for _, price, quantity in self.lines)

    def shipping(self) -> int:
        return 0 if self.subtotal() > FREE_SHIPPING_FROM else SHIPPING

    def tax(self) -> int:
        return int(self.subtotal() * TAX_RATES[self.region] / 1000)

    def total(self) -> int:
        return self.subtotal() + self.shipping() + self.tax()
'''

_TESTS = """import sys

from cart import Cart


def cart(region, price):
    made = Cart(region)
    made.add("tea", price)
    return made


orders = range(100, 400) if "-v" in sys.argv else ()
checks = {f"subtotal of order {n}": (cart("zone-01", n).subtotal(), n) for n in orders}
checks["shipping is charged under 50.00"] = cart("zone-01", 4999).shipping(), 495
checks["shipping is free at 50.00"] = cart("zone-01", 5000).shipping(), 0
checks["tax rounds to the nearest cent"] = cart("zone-07", 1999).tax(), 170
for name, (got, expected) in checks.items():
    print(f"ok    {name}" if got == expected else f"FAIL  {name}: got {got}, expected {expected}")
failed = sum(got != expected for got, expected in checks.values())
print(f"{len(checks) - failed} passed, {failed} failed")
sys.exit(bool(failed))
"""


def create(folder: Path) -> None:
    rates = "".join(f'    "zone-{zone:02}": {50 + zone * 5},\n' for zone in range(1, 61))
    files = {
        "cart.py": _CART,
        "rates.py": f'"""Tax by region, in tenths of a per cent."""\n\nTAX_RATES = {{\n{rates}}}\n',
        "CHANGES.md": "# Changes\n\n- Tax rates for zones 51 to 60.\n",
        "test_cart.py": _TESTS,
        "test": f'#!/bin/sh\nexec {shlex.quote(os.path.realpath(sys.executable))} -B test_cart.py "$@"\n',
    }
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "test").chmod(0o700)
