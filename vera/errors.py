"""Every failure that Vera expects. The message of each is written for the user and holds no key."""


class VeraError(Exception):
    """Shown as a message, never as a traceback."""


class UsageError(VeraError):
    """A flag, command or value that Vera does not accept."""


class ConfigError(UsageError):
    """Configuration that cannot be read, is invalid or cannot be saved."""


class StoreError(VeraError):
    """A conversation that cannot be opened or written."""


class ContextError(VeraError):
    """A request that cannot be made to fit, or a compaction that cannot be made."""


class ModelError(VeraError):
    """A model call that failed, after any retries that could help."""


class Overflow(ModelError):
    """The request had too many tokens. The figures are those that the error names, if any."""

    def __init__(self, message: str, *, limit: int | None = None, counted: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit
        self.counted = counted


class PayloadTooLarge(ModelError):
    """The request had too many bytes."""


class ImageRejected(ModelError):
    """The model does not take one of the request's images."""


class ReplayRejected(ModelError):
    """The server refused reasoning that it had signed or encrypted earlier."""
