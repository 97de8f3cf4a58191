"""Serves one editor on stdin and stdout, until it goes."""

import asyncio
import os
import signal
import stat
from collections.abc import Callable

from acp import run_agent

from vera.acp.server import Server
from vera.agent.runtime import Options
from vera.config.settings import Settings
from vera.errors import UsageError, VeraError


async def _serve(server: Server) -> int:
    serving = asyncio.create_task(run_agent(server))  # type: ignore[arg-type]  # the optional methods are left out
    signals: list[int] = []

    def stop(number: int) -> None:
        signals.append(number)
        serving.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        await asyncio.wait([serving])
    finally:
        await server.aclose()
    if signals:
        return 128 + signals[0]
    if error := serving.exception():
        raise VeraError(f"The editor's messages could not be read ({type(error).__name__}).")
    return 0


def run(load_settings: Callable[[], Settings], options: Options) -> int:
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(0).st_mode, os.fstat(1).st_mode)):
        raise UsageError("--acp is for an editor to start: it talks over pipes on stdin and stdout.")
    return asyncio.run(_serve(Server(load_settings, options)))
