"""How far "What if" is from really running a conversation under each setting, and how soon it answers.

python -m benchmarks.what_if                       a generated conversation
python -m benchmarks.what_if FOLDER --window 128k  recordings
"""

import argparse
import asyncio
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.replaying import in_process, recordings
from vera.agent.session import Session
from vera.commands.settings import rows_of
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.config.units import parse_size
from vera.context.what_if.estimator import Estimator
from vera.context.what_if.replay import Past

TRIALS = (
    ("tool_results.aging_level", "tight"),
    ("tool_results.aging_level", "lean"),
    ("compaction.trigger_fraction", 0.6),
    ("tool_results.ceiling_bytes", 8192),
    ("context_limit", 16384),
)


@contextmanager
def _really(recording, window, config):
    """The folder in which the recording was run, and what that cost."""
    with tempfile.TemporaryDirectory(prefix="r") as name:
        root = Path(name).resolve()
        (root / "w").mkdir()
        yield root, in_process.replay(recording, root, window, config).figures()


async def _estimates(root, window):
    model = in_process.ScriptedModel(None, window)
    session = Session(Settings(Paths.under(root / "h"), use_variables=False), root / "w", model=model)
    session.resume(session.store.find(""))
    rows = {row.key: row for row in rows_of(session)}
    began = time.perf_counter()
    estimator = Estimator(Past.of(session.conversation, session.context, model.ref, session.policy))

    async def estimate(row, value):
        return await estimator.estimate(session.settings.as_if(row.config_with(value)))

    def used():
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children() if "-P" in child.cmdline())

    await estimate(rows["context_limit"], None)
    print(f"  {estimator.steps} steps; first figure after {time.perf_counter() - began:.2f} s, {used():.2f} s of CPU")
    for key in dict(TRIALS):
        began, before = time.perf_counter(), used()
        await asyncio.gather(*(estimate(rows[key], value) for value in rows[key].presets))
        print(f"  all presets of {key}: {time.perf_counter() - began:.2f} s, {used() - before:.2f} s of CPU")
    scores = [await estimate(rows[key], value) for key, value in TRIALS]
    await estimator.aclose()
    await session.aclose()
    return scores


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", help="recordings; without it a conversation is generated")
    parser.add_argument("--window", type=parse_size, default=32 * 1024)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the recordings to use")
    options = parser.parse_args(arguments)
    found = recordings.load(options.folder) if options.folder else recordings.generate(turns=15)
    for name in options.only or found:
        print(name)
        with _really(found[name], options.window, {}) as (root, _):
            scores = asyncio.run(_estimates(root, options.window))
        for (key, value), score in zip(TRIALS, scores, strict=True):
            with _really(found[name], options.window, {key: value}) as (_, real):
                figures = "would not have fitted"
                if score:
                    figures = (
                        f"cost {score.cost / real['cost'] - 1:+.1%}, summaries {score.summaries} for "
                        f"{real['summaries']}, lost {score.lost} for {real['lost']}"
                    )
                print(f"  {key}={value}: {figures}", flush=True)


if __name__ == "__main__":
    main(None)
