"""Errors whose message is all that the user needs. Any other exception is a bug."""

from collections.abc import Iterable


class ImgleanError(Exception):
    """The job failed, for a reason outside the program."""


class InputError(ImgleanError, ValueError):
    """A wrong call, setting or input file."""


class StoreError(ImgleanError):
    """The run's folder or bucket cannot be read or written."""


def check_choice(kind: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {kind} {value!r}. Choose from {', '.join(choices)}.")
