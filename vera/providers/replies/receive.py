"""Reading one stream to its end, under a watch for stalls."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Any

from vera.providers.apis.base import Reader
from vera.providers.replies.builder import Repeating
from vera.providers.timeouts import Timeouts, Transient

# Waking for each token costs more than reading it, so a long reply is left to gather, as briefly as a frame lasts.
_GATHER_SECONDS = 0.04
_GATHER_FROM = 2000  # characters
_CAUGHT_UP = 0.001  # seconds; an event that took longer to come had to be waited for


async def receive(
    stream: AbstractAsyncContextManager[AsyncIterator[Any]], reader: Reader, timeouts: Timeouts, server: str
) -> None:
    """Fill the reader's builder; Transient unless the finish signal came. Reading on past it frees the connection."""
    builder, clock = reader.builder, asyncio.get_running_loop().time
    allowed = timeouts.first_output
    renewed = ready = clock()
    try:
        async with asyncio.timeout(allowed) as watch, stream as events:
            async for event in events:
                now = clock()
                _read(reader, event, server)
                due = timeouts.after_finish if builder.finish else timeouts.next_output if builder.size else allowed
                if due != allowed or now - renewed > due / 100:  # not at every event: timers are slow
                    allowed, renewed = due, now
                    watch.reschedule(renewed + due)
                if now - ready > _CAUGHT_UP and builder.size > _GATHER_FROM and not builder.finish:
                    await asyncio.sleep(_GATHER_SECONDS)
                ready = clock()
    except Repeating:
        return
    except TimeoutError:
        if not builder.finish:
            raise Transient(f"The reply from {server} stalled: nothing came for {allowed:g} s.", attempts=2) from None
    except Transient:
        if not builder.finish:
            raise
    if not builder.finish:
        raise Transient(f"The stream from {server} ended before the reply did.")
    builder.end_stream()


def _read(reader: Reader, event: Any, server: str) -> None:
    try:
        reader.read(event)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Transient(f"{server} sent something that is not a valid event of its API.", attempts=3) from None
