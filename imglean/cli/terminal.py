"""Progress on standard error, and results on standard output."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Protocol, Self, TextIO, TypeVar

import orjson
import typer

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress

if TYPE_CHECKING:
    from imglean.dataset.status import NameStatus, Status

_BAR = 24
_LOG_SECONDS = 10  # Between lines, where standard error is no terminal.

_reserved: list[TextIO] = []  # Standard output, once only results may use it.


def reserve_stdout() -> None:
    """Send what libraries print to standard error. Ray prints a cluster's faults."""
    if not _reserved:
        _reserved.append(sys.stdout)
        sys.stdout = sys.stderr


def _results() -> TextIO:
    return _reserved[0] if _reserved else sys.stdout


def printable(text: str) -> str:
    """Text from the web must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


class TerminalProgress(Progress):
    """One line for each stage, redrawn in place on a terminal."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._stage = ""
        self._started = self._drawn = 0.0
        self._first = 0
        self._counts = 0, 0
        self._seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._end_stage()
        if kind is KeyboardInterrupt:
            self.note("Stopped. Run the same command to resume.")

    def update(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._end_stage()
            self._stage, self._started, self._drawn, self._first = stage, now, now, done
        self._counts, self._seconds = (done, total), now - self._started
        if done < total and now - self._drawn > (0.1 if self._is_live else _LOG_SECONDS):
            self._drawn = now
            self._draw("\r" if self._is_live else "\n")

    def note(self, message: str) -> None:
        print(("\x1b[K" if self._is_live else "") + printable(message), file=sys.stderr)

    def _end_stage(self) -> None:
        if self._stage:
            self._draw("\n")
        self._stage = ""

    def _draw(self, end: str) -> None:
        done, total = self._counts
        rate = (done - self._first) / max(self._seconds, 0.01)
        if done >= total:
            clock = f"in {timedelta(seconds=round(self._seconds))}"
        else:
            clock = f"{timedelta(seconds=round((total - done) / rate))} left" if rate > 0 else ""
        filled = _BAR * min(done, total) // total if total else _BAR
        bar = f"{'#' * filled}{'.' * (_BAR - filled)} " if self._is_live else ""
        line = f"{self._stage:18} {bar}{done:,}/{total:,}  {rate:,.1f}/s  {clock}"
        print(line + ("\x1b[K" if self._is_live else ""), end=end, file=sys.stderr, flush=True)


def print_json_lines(values: Iterable[object]) -> None:
    for value in values:
        _results().buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))
    _results().buffer.flush()


def say(line: str) -> None:
    typer.echo(printable(line), _results())


class ImageResult(Protocol):
    @property
    def image(self) -> str: ...
    @property
    def error(self) -> str | None: ...


Result = TypeVar("Result", bound=ImageResult)


def print_for_images(
    results: Sequence[Result], as_json: bool, summary: Callable[[Result], str]
) -> None:
    """A line for each image. It is an input error if none could be read."""
    if as_json:
        print_json_lines(results)
    for result in results:
        if result.error:
            print(printable(f"{result.image}: {result.error}"), file=sys.stderr)
        elif not as_json:
            say(f"{result.image}: {summary(result)}")
    if all(result.error for result in results):
        raise InputError("No image could be used.")


def print_status(status: "Status", as_json: bool) -> None:
    """Print a line for each name, or for many names the totals and those that need attention."""
    from imglean.dataset.status import MAX_LISTED

    if as_json:
        print_json_lines([status])
        return
    if len(status.names) <= MAX_LISTED:
        _print_names(status.names)
    else:
        concerned = status.needing_attention
        _print_names([*concerned[:MAX_LISTED], status.total])
        verdict = f"{len(concerned):,} of the names need" if concerned else "No name needs"
        shown = f", and the first {MAX_LISTED} are shown" if concerned[MAX_LISTED:] else ""
        say(f"{verdict} attention{shown}. `imglean status --json` lists every name.")
    for remark in status.remarks:
        say(remark)
    if status.report:
        say(f"Report: {status.report}")


def _print_names(names: Sequence["NameStatus"]) -> None:
    lines = [["name", "found", "kept", "prototypes", "not kept"], *map(_cells, names)]
    widths = [max(len(line[column]) for line in lines) for column in range(4)]
    concerns = [[], *(name.attention for name in names)]
    for (title, *numbers, rest), attention in zip(lines, concerns, strict=True):
        cells = [number.rjust(width) for number, width in zip(numbers, widths[1:], strict=True)]
        say("  ".join([title.ljust(min(widths[0], 40)), *cells, rest]).rstrip())
        for concern in attention:
            if concern.cause not in ("shortfall", "nothing_found"):  # The counts show those.
                say(f"  ! {concern.problem}")


def _cells(name: "NameStatus") -> list[str]:
    notes = [
        f"{word}: {_counts(counts)}"
        for word, counts in (("dropped", name.dropped), ("failed", name.failed))
        if counts
    ]
    goal = f"the {name.wanted:,} wanted" if name.wanted else "the limit"
    notes += [f"{name.shortfall:,} short of {goal}"] if name.shortfall else []
    prototypes = "-" if name.prototypes is None else f"{name.prototypes:,}"
    return [name.title, f"{name.found:,}", f"{name.kept:,}", prototypes, "; ".join(notes)]


def conclude(status: "Status", as_json: bool) -> None:
    """Print the status. It is an error if the run holds no image."""
    print_status(status, as_json)
    if not status.obtained:
        raise ImgleanError("No image was obtained.")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
