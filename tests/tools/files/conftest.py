import pytest

from tests.tools.files.model import Model


@pytest.fixture
def model(kit):
    return Model(kit)
