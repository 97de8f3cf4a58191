"""Windows that overflow errors have named, kept between runs."""

import time
from contextlib import suppress

from vera.config.jsonfile import editing, read_object
from vera.config.paths import Paths
from vera.errors import ConfigError
from vera.providers.replies.builder import whole_number
from vera.providers.served import Served

KEPT_SECONDS = 30 * 24 * 3600


class LearntLimits:
    """A limit holds while the server publishes what it did then. The file is a cache, so its faults are ignored."""

    def __init__(self, paths: Paths, origin: str) -> None:
        self._origin = origin
        self._path = paths.data_folder / "limits.json"

    def recall(self, model: Served) -> int | None:
        with suppress(ConfigError):
            entry = read_object(self._path).get(f"{self._origin} {model.name}")
            if isinstance(entry, dict) and entry.get("published") == model.window:
                fresh = time.time() - whole_number(entry.get("at")) < KEPT_SECONDS
                limit = whole_number(entry.get("limit"))
                return limit if fresh and limit else None
        return None

    def remember(self, model: Served, limit: int | None) -> None:
        with suppress(ConfigError), editing(self._path) as limits:
            entry = {"limit": limit, "published": model.window, "at": int(time.time())}
            limits[f"{self._origin} {model.name}"] = entry
