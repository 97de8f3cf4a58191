"""Replay conversations through Vera, or through Vera and its peers, and score what each sends.

python -m benchmarks.replay                                   a generated conversation, in process
python -m benchmarks.replay FOLDER --windows 32k 128k --chart  recordings, with context size over time
python -m benchmarks.replay FOLDER --set tool_results.aging_level=tight
python -m benchmarks.replay FOLDER --agents vera pi opencode   real terminals and HTTP; peers come from PATH
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.replaying import in_process, recordings, side_by_side
from benchmarks.replaying.chart import chart
from vera.config.units import format_size, parse_size


def _run(agent, recording, window, config):
    with tempfile.TemporaryDirectory(prefix="r") as name:
        root = Path(name).resolve()
        (root / "w").mkdir()
        if agent:
            script = side_by_side.replay(agent, recording, root, window, config)
        else:
            script = in_process.replay(recording, root, window, config)
        return script.figures(), script.sizes


def _row(name, figures):
    return f"{name:<20}" + "".join(f"{value:>11,}" for value in figures.values())


def _total(rows):
    """Sums, except that the worst recording stands for the shares kept."""
    return {key: (min if key.endswith("kept") else sum)(row[key] for row in rows) for key in rows[0]}


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", help="recordings; without it a conversation is generated")
    parser.add_argument("--windows", nargs="+", type=parse_size, default=[32 * 1024, 128 * 1024])
    parser.add_argument("--agents", nargs="+", choices=side_by_side.AGENTS, default=[None])
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME", help="recordings to hold out")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for Vera")
    parser.add_argument("--chart", action="store_true")
    options = parser.parse_args(arguments)
    found = recordings.load(options.folder) if options.folder else recordings.generate()
    if not (names := [name for name in found if name not in options.skip]):
        parser.error(f"no recordings in {options.folder}")
    config = dict(setting.split("=", 1) for setting in options.set)
    with ProcessPoolExecutor(1 if options.agents[0] else None) as pool:
        runs = {
            (window, agent): [pool.submit(_run, agent, found[name], window, config) for name in names]
            for window in options.windows
            for agent in options.agents
        }
        for (window, agent), futures in runs.items():
            results = [future.result() for future in futures]
            title = f"{agent or 'vera'} at {format_size(window)}"
            print(f"\n{title:<20}" + "".join(f"{key:>11}" for key in results[0][0]))
            for name, (figures, sizes) in zip(names, results, strict=True):
                print(_row(name, figures))
                if options.chart:
                    print(chart(sizes, window))
            print(_row("total", _total([figures for figures, _ in results])), flush=True)


if __name__ == "__main__":
    main(None)
