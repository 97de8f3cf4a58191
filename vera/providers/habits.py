"""How each model has been seen to call tools, kept between runs."""

import time
from contextlib import suppress
from typing import Literal

from vera.config.jsonfile import editing, read_object
from vera.config.paths import Paths
from vera.errors import ConfigError

Habit = Literal["proper", "as text", "when reminded", "constrained"]

KEPT_SECONDS = 30 * 24 * 3600
_DESCRIPTIONS: dict[Habit, str] = {
    "proper": "calls tools properly",
    "as text": "leaves its calls in its text, and Vera reads them from there",
    "when reminded": "needs reminding to call tools, so it is told which files are there",
    "constrained": "cannot call tools unaided, so its replies are held to the call syntax",
}


def habit_of(paths: Paths, ref: str) -> Habit | None:
    """The file is a cache, so its faults are ignored."""
    with suppress(ConfigError, LookupError, TypeError):
        entry = read_object(paths.data_folder / "habits.json")[ref]
        if time.time() - entry["at"] < KEPT_SECONDS:
            return next((habit for habit in _DESCRIPTIONS if habit == entry["habit"]), None)
    return None


def remember_habit(paths: Paths, ref: str, habit: Habit) -> None:
    with suppress(ConfigError), editing(paths.data_folder / "habits.json") as habits:
        habits[ref] = {"habit": habit, "at": int(time.time())}


def describe_habit(paths: Paths, ref: str) -> str:
    """Words to follow "The model", or nothing if nothing has been learnt."""
    habit = habit_of(paths, ref)
    return _DESCRIPTIONS[habit] if habit else ""
