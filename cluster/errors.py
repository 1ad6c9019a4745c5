"""Errors whose message is all that the user needs. Any other exception is a bug."""

import shlex
from collections.abc import Iterable


class ImgleanError(Exception):
    """The job failed, for a reason outside the program."""


class InputError(ImgleanError, ValueError):
    """A wrong call, setting or input file."""


class StoreError(ImgleanError):
    """The run's folder or bucket cannot be read or written."""


class DamageError(StoreError):
    """An object of the run is missing, or does not hold what was written to it.

    `problem` completes the sentence, as in "is missing" or "is damaged: bad checksum".
    """

    def __init__(self, location: str, key: str, problem: str) -> None:
        super().__init__(location, key, problem)  # Workers send errors back by these arguments.
        self.location, self.key, self.problem = location, key, problem

    def __str__(self) -> str:
        return (
            f"{self.location}/{self.key} {self.problem.rstrip('.')}. "
            f"Run `imglean verify {shlex.quote(self.location)} --repair`."
        )


class LeaseLostError(ImgleanError):
    """Another writer took the run over, so this one must not change it any more."""


def check_choice(kind: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {kind} {value!r}. Choose from {', '.join(choices)}.")
