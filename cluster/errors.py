"""Errors whose message is all that the user needs. Any other exception is a bug."""


class ImgleanError(Exception):
    """The job failed, for a reason outside the program."""


class InputError(ImgleanError, ValueError):
    """A wrong call, setting or input file."""


class StoreError(ImgleanError):
    """The run's folder or bucket cannot be read or written."""
