"""Run every benchmark, or those named: python -m benchmarks [headless] [chat] [screens] [recall] [replay]"""

import sys
from importlib import import_module

NAMES = ("headless", "chat", "screens", "recall", "replay")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark is called {min(unknown)}. {__doc__}")
for name in sys.argv[1:] or NAMES:
    print(f"\n# {name}", flush=True)
    import_module(f"benchmarks.{name}").main()
