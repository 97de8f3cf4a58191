"""Run every benchmark, or those named: python -m benchmarks [NAME ...]"""

import sys
from importlib import import_module

NAMES = (
    "headless",
    "chat",
    "acp",
    "screens",
    "search",
    "recall",
    "masking",
    "sandbox",
    "checkpoints",
    "what_if",
    "replay",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark is called {min(unknown)}. They are: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    print(f"\n# {name}", flush=True)
    import_module(f"benchmarks.{name}").main()
