import json
from contextlib import asynccontextmanager

import pytest

from vera.tui.screens.base import BaseScreen


@pytest.fixture
def saved(home):
    """What config.json holds, apart from the test server's own keys."""

    def saved():
        stored = json.loads((home / "config.json").read_text())
        return {key: value for key, value in stored.items() if key not in ("model", "providers")}

    return saved


@pytest.fixture
def opened(launch):
    """The app with the screen of `command` open. The rest goes to `launch`."""

    @asynccontextmanager
    async def opened(command, *answer, **options):
        async with launch(*answer, **options) as vera:
            await vera.send(command)
            await vera.until(lambda: isinstance(vera.app.screen, BaseScreen) and "Esc" in vera.screen)
            yield vera

    return opened
