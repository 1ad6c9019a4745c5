"""The commands that move, rename and remove what a run holds."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cluster.errors import ImgleanError, InputError
from imglean.cli.app import app
from imglean.cli.options import Common, Json, RunArgument, with_option_groups
from imglean.cli.terminal import TerminalProgress, print_json_lines, print_status, say

if TYPE_CHECKING:
    from imglean.maintenance.findings import Removal
    from imglean.run import Run

_SHOWN = 10  # Rows and names, in a preview.


@app.command()
def move(
    run: RunArgument,
    name: Annotated[str, Argument(help='The name that they have now, or "" for none.')],
    ids: Annotated[list[str], Argument(metavar="ID...", help="Ids, or their first digits.")],
    to: Annotated[str | None, Option(metavar="NAME", help="The name to move them to.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take their move back.")] = False,
) -> None:
    """Move pictures to another name, as a label that can be taken back."""
    if undo == (to is not None):
        raise InputError("Give either --to NAME or --undo.")
    _open(run).move(name or None, ids, to)
    say(f"Pictures moved {'back' if undo else f'to {to}'}: {len(set(ids)):,}.")


@app.command()
def rename(
    run: RunArgument,
    old: Annotated[str, Argument(help='A name, or "" for the pictures without one.')],
    new: Annotated[str, Argument(help="A name that the run does not have yet.")],
    json: Json = False,
) -> None:
    """Rename a name. Its labels, kind, meaning and splits follow."""
    print_status(_open(run).rename(old or None, new), json)


@app.command()
def merge(
    run: RunArgument,
    names: Annotated[list[str], Argument(metavar="NAME...", help="The names to give up.")],
    into: Annotated[str, Option(metavar="NAME", help="The name that gets their pictures.")],
    json: Json = False,
) -> None:
    """Merge names into one. To merge runs, use `add`."""
    print_status(_open(run).merge([name or None for name in names], into), json)


@app.command()
@with_option_groups
def remove(
    run: RunArgument,
    common: Common,
    names: Annotated[list[str] | None, Option("--name", help="All pictures of a name.")] = None,
    ids: Annotated[list[str] | None, Option("--id", help="An id, or its first digits.")] = None,
    hosts: Annotated[
        list[str] | None, Option("--host", help="All from a host and its subdomains.")
    ] = None,
    authors: Annotated[list[str] | None, Option("--author", help="All by an author.")] = None,
    creators: Annotated[
        list[str] | None, Option("--creator", help="All that show a creator's works.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
) -> None:
    """Erase pictures for good, as for a takedown. Each option can be repeated."""
    given = {"names": names, "ids": ids, "hosts": hosts, "authors": authors, "creators": creators}
    request: dict[str, Any] = {option: texts or () for option, texts in given.items()}
    with TerminalProgress() as progress:
        opened = common.open(run, progress)
        if dry_run or not yes:
            _print_removal(opened.remove(**request, dry_run=True), common.json)
            if dry_run:
                return
            _confirm()
        removal = opened.remove(**request)
    _print_removal(removal, common.json)


@app.command()
@with_option_groups
def compact(
    run: RunArgument,
    common: Common,
    dropped: Annotated[
        bool, Option("--dropped", help="Also give up the bytes of dropped pictures, for good.")
    ] = False,
) -> None:
    """Free the space of removed and replaced pictures. Every row stays."""
    with TerminalProgress() as progress:
        result = common.open(run, progress).compact(dropped=dropped)
    if common.json:
        print_json_lines([result])
        return
    if dropped:
        say(f"Dropped pictures whose bytes were given up: {result.discarded:,}.")
    before, after = result.bytes_before / 1e6, result.bytes_after / 1e6
    say(f"The run took {before:,.1f} MB, and now takes {after:,.1f} MB.")


def _open(location: str) -> "Run":
    from imglean.run import Run

    return Run(location)


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise InputError("Nothing was removed. Add --yes to remove these for good.")
    if not typer.confirm("Remove these for good?", err=True):
        raise ImgleanError("Nothing was removed.")


def _print_removal(removal: "Removal", as_json: bool) -> None:
    if as_json:
        names = {name or "": count for name, count in removal.names.items()}
        print_json_lines([asdict(removal) | {"names": names}])
        return
    for row in removal.rows[:_SHOWN]:
        say(f"{(row['id'] or '(failed)')[:20]:20}  {row['name'] or '(no name)'}  {row['source']}")
    if more := len(removal.rows[_SHOWN:]):
        say(f"... and {more:,} more rows, which --json lists.")
    counts = [f"{name or '(no name)'} {count:,}" for name, count in removal.names.items()]
    if counts:
        say(f"Rows by name: {', '.join(counts[:_SHOWN])}{', ...' * (len(counts) > _SHOWN)}")
    noun = "copy" if removal.near_copies == 1 else "copies"
    copies = f", including {removal.near_copies:,} edited {noun}" * bool(removal.near_copies)
    say(f"Pictures {'to remove' if removal.dry_run else 'removed'}: {removal.pictures:,}{copies}.")
