import pytest

from tests.tools.kit import Kit


@pytest.fixture
def kit(tmp_path):
    kit = Kit(tmp_path)
    yield kit
    kit.runner.close()
    kit.checkpoints.close()
    kit.conversation.close()
