"""Windows that overflow errors have named, kept between runs."""

import time
from contextlib import suppress

from vera.config.jsonfile import editing, read_object
from vera.config.paths import Paths
from vera.errors import ConfigError
from vera.providers.draft import whole_number

KEPT_SECONDS = 30 * 24 * 3600


class LearntLimits:
    """A limit holds while the server publishes what it did then. The file is a cache, so its faults are ignored."""

    def __init__(self, paths: Paths) -> None:
        self._path = paths.data_folder / "limits.json"

    def recall(self, model: str, published: int | None) -> int | None:
        with suppress(ConfigError):
            entry = read_object(self._path).get(model)
            if isinstance(entry, dict) and entry.get("published") == published:
                fresh = time.time() - whole_number(entry.get("at")) < KEPT_SECONDS
                return (fresh and whole_number(entry.get("limit"))) or None
        return None

    def remember(self, model: str, published: int | None, limit: int | None) -> None:
        with suppress(ConfigError), editing(self._path) as limits:
            limits[model] = {"limit": limit, "published": published, "at": int(time.time())}
