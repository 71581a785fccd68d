"""The errors that Leastwise raises. Each message gives the place, the value and the fix."""


class LeastwiseError(Exception):
    """Base of every error that bad input can cause."""

    exit_status = 2


class DataError(LeastwiseError, ValueError):
    """The data cannot be read, or cannot be fitted as it is."""


class OptionError(LeastwiseError, ValueError):
    """An option or a formula is invalid, or contradicts another."""


class FileError(LeastwiseError, OSError):
    """A file cannot be opened or written."""


class ModelFileError(LeastwiseError, ValueError):
    """A saved model is damaged, or comes from a newer release."""
