"""Every private name of Textual's that Vera uses. Textual has no public way to do these things."""

from typing import TextIO

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

__all__ = ["QuietApp", "XTermParser", "write_through"]


class QuietApp(App[None]):
    """Keeps a crash as `failure` and prints nothing: Textual's report shows local variables, which may hold keys."""

    failure: BaseException | None = None

    def _handle_exception(self, error: Exception) -> None:
        self.failure = self.failure or getattr(error, "error", error)  # a worker wraps what it caught
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        pass


def write_through(driver: LinuxDriver, file: TextIO) -> None:
    driver._file = file  # type: ignore[assignment]
