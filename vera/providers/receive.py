"""Reading one stream to its end, under a watch for stalls."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from vera.providers.apis.base import Reader
from vera.providers.patience import Patience, Transient


async def receive(events: AsyncGenerator[Any, None], reader: Reader, patience: Patience, server: str) -> None:
    """Fill the reader's draft; Transient unless the finish signal came. Reading on past it frees the connection."""
    draft, clock = reader.draft, asyncio.get_running_loop().time
    allowed, renewed = patience.first_output, clock()
    try:
        async with asyncio.timeout(allowed) as watch, aclosing(events):
            async for event in events:
                _read(reader, event, server)
                due = patience.after_finish if draft.finish else patience.next_output if draft.size else allowed
                if due != allowed or clock() - renewed > due / 100:  # not at every event: timers are slow
                    allowed, renewed = due, clock()
                    watch.reschedule(renewed + due)
    except TimeoutError:
        if not draft.finish:
            raise Transient(f"The reply from {server} stalled: nothing came for {allowed:g} s.", attempts=2) from None
    except Transient:
        if not draft.finish:
            raise
    if not draft.finish:
        raise Transient(f"The stream from {server} ended before the reply did.")


def _read(reader: Reader, event: Any, server: str) -> None:
    try:
        reader.read(event)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Transient(f"{server} sent something that is not a valid event of its API.", attempts=3) from None
