"""The commands that add to a run's stored images, and check them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cluster.errors import ImgleanError
from imglean.cli.app import app
from imglean.cli.options import (
    Columns,
    Common,
    KindOption,
    NamesFile,
    Output,
    RunArgument,
    column_headings,
    with_option_groups,
)
from imglean.cli.terminal import TerminalProgress, conclude, print_json_lines, say

if TYPE_CHECKING:
    from imglean.maintenance.findings import Damage, Verification


@app.command()
@with_option_groups
def add(
    path: Annotated[
        str, Argument(help="A folder (subfolder = name), archive, table or other run.")
    ],
    output: Output,
    common: Common,
    curated: Annotated[
        bool, Option("--curated", help="Drop only broken files and exact copies.")
    ] = False,
    each_object: Annotated[
        bool, Option("--each-object", help="Make a specimen of every object in a picture.")
    ] = False,
    scale: Annotated[
        str | None,
        Option(help='As in 0.05mm/px, 300dpi, "COLUMN px/mm", resolution, or "square 20mm".'),
    ] = None,
    kind: KindOption = "object",
    names: NamesFile = None,
    columns: Columns = None,
    sync: Annotated[
        bool, Option("--sync", help="Drop the rows of files that have gone from PATH.")
    ] = False,
) -> None:
    """Take in local images. Adding again follows changes, moves and renames."""
    with TerminalProgress() as progress:
        result = common.open(output, progress).add(
            path,
            curated=curated,
            kind=kind,
            sync=sync,
            names=names,
            columns=column_headings(columns),
            each_object=each_object,
            scale=scale,
        )
    conclude(result, common.json)


@app.command()
@with_option_groups
def verify(
    run: RunArgument,
    common: Common,
    repair: Annotated[
        bool,
        Option("--repair", help="Take damaged pictures again, and mark the rest as failed."),
    ] = False,
) -> None:
    """Check every stored byte of a run. Exit 1 if anything is damaged."""
    with TerminalProgress() as progress:
        found = common.open(run, progress).verify(repair=repair)
    if common.json:
        print_json_lines([{"ok": found.ok} | asdict(found)])
    else:
        _print_verification(found)
    if not found.ok:
        more = f" and {len(found.damage) - 1:,} more" if len(found.damage) > 1 else ""
        advice = "It could not be repaired." if repair else "Run this again with --repair."
        raise ImgleanError(f"{found.run} has damage in {found.damage[0].key}{more}. {advice}")


def _print_verification(found: "Verification") -> None:
    for damage in found.repaired:
        say(f"Repaired: {_described(damage)}")
    for damage in found.damage:
        say(f"Damaged: {_described(damage)}")
    for key in found.unreferenced:
        say(f"Unreferenced: {key}. No row names it, which is not damage.")
    counts = {"taken again": found.recovered, "lost": found.lost}
    others = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
    say(f"Pictures: {found.images:,} intact{others}.{' The run has no damage.' * found.ok}")
    for remark in found.remarks:
        say(remark)


def _described(damage: "Damage") -> str:
    affected = f" Pictures affected: {len(damage.images):,}." if damage.images else ""
    return f"{damage.key} {damage.problem}.{affected}"
