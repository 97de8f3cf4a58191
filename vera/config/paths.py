"""Where Vera's own files live."""

import os
from pathlib import Path

from msgspec import Struct


class Paths(Struct, frozen=True):
    config_folder: Path
    data_folder: Path

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(home, home)

    @classmethod
    def locate(cls) -> "Paths":
        if home := os.environ.get("VERA_HOME"):
            return cls.under(Path(home).expanduser().absolute())
        import platformdirs

        return cls(platformdirs.user_config_path("vera"), platformdirs.user_data_path("vera"))

    @property
    def config(self) -> Path:
        return self.config_folder / "config.json"

    @property
    def keys(self) -> Path:
        return self.config_folder / "keys.json"

    @property
    def conversations(self) -> Path:
        return self.data_folder / "conversations"
