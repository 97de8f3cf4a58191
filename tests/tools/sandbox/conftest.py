import pytest

from tests.tools.sandbox.rig import Rig, needs_bubblewrap


@pytest.fixture
async def rig(monkeypatch):
    needs_bubblewrap()
    with Rig.anew(monkeypatch) as rig:
        yield rig
