"""The process in which replays run. It reads a conversation, then answers each of the settings that follow."""

import asyncio
import gc
import os
import pickle
import sys
from contextlib import suppress
from typing import Any

from vera.context.tokens import count
from vera.context.what_if.replay import Replayer
from vera.context.what_if.script import Damaged
from vera.errors import ContextError

LENGTH_BYTES = 8


def framed(value: object) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(LENGTH_BYTES) + data


def _receive() -> Any:
    return pickle.loads(sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(LENGTH_BYTES))))


def _send(value: object) -> None:
    sys.stdout.buffer.write(framed(value))
    sys.stdout.buffer.flush()


async def _serve() -> None:
    count("load the token table while the user is still choosing a row")
    replayer = Replayer(_receive())
    gc.freeze()
    gc.enable()
    while True:
        try:
            _send(await replayer.score(_receive()))
        except ContextError:
            _send(None)


if __name__ == "__main__":
    os.nice(5)  # the screen comes first
    gc.disable()  # loading makes no garbage
    with suppress(EOFError, Damaged):
        asyncio.run(_serve())
