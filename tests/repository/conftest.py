import subprocess

import pytest


@pytest.fixture
def put(folder):
    """Write a file of a repository, or with an absolute path any other."""
    subprocess.run(["git", "init", "-q", folder], check=True)

    def put(name, content=""):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return put
