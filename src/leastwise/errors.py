"""The errors that Leastwise raises. Each message gives the place, the value and the fix."""

from typing import Any


class LeastwiseError(Exception):
    """The base of every error that bad input can cause."""

    exit_status = 2  # of the command that it ends


class DataError(LeastwiseError, ValueError):
    """The data cannot be read, or cannot be fitted as it is."""


class OptionError(LeastwiseError, ValueError):
    """An option or a formula is invalid, or contradicts another."""


class FileError(LeastwiseError, OSError):
    """A file cannot be opened or written."""


class DivergenceError(LeastwiseError, ArithmeticError):
    """Gradient descent blew up. `descent` holds its status, its history and a stable rate."""

    exit_status = 3

    def __init__(self, message: str, descent: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.descent = descent


class MissingLibraryError(LeastwiseError, ImportError):
    """An optional library is needed. The message has the command that installs it."""


class ClusterError(LeastwiseError, ConnectionError):
    """A Dask scheduler cannot be reached, or has no workers."""


class ModelFileError(LeastwiseError, ValueError):
    """A saved file is damaged, or comes from a newer release."""


class NotConvergedWarning(UserWarning):
    """A solver stopped short of its goal."""
