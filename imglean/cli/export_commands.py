"""The commands that give out a run's tables and images."""

import sys
from typing import Annotated, Any, Literal

from typer import Argument, Option

from imglean.cli.app import app
from imglean.cli.options import Cluster, Common, Json, Licence, RunArgument, Workers
from imglean.cli.terminal import TerminalProgress, print_json_lines, say
from imglean.exports import FORMATS

Names = Annotated[
    list[str] | None, Option("--name", metavar="NAME", help="Only this name. Repeatable.")
]


@app.command()
def table(
    run: RunArgument,
    name: Annotated[str, Argument(metavar="images|prototypes|pages")] = "images",
    names: Names = None,
    status: Annotated[
        list[str] | None, Option(metavar="kept|dropped|failed", help="Only these. Repeatable.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Only these columns, in this order.")
    ] = None,
    format: Annotated[Literal["jsonl", "csv"], Option(help="How to print the rows.")] = "jsonl",
    json: Annotated[bool, Option("--json", hidden=True)] = True,
) -> None:
    """Print a table as JSON Lines or CSV."""
    from imglean.run import Run

    choice: dict[str, Any] = {"status": _comma_list(status), "columns": _comma_list(columns)}
    if format == "csv":
        Run(run).write_csv(sys.stdout.buffer, name, names=names or None, **choice)
        sys.stdout.buffer.flush()
    else:
        print_json_lines(Run(run).rows(name, names=names or None, **choice))


@app.command()
def export(
    run: RunArgument,
    destination: Annotated[str, Argument(metavar="DEST", help="A new folder or s3:// prefix.")],
    format: Annotated[str, Option(help=f"One of {', '.join(FORMATS)}.")] = "imagefolder",
    names: Names = None,
    ids: Annotated[
        str | None,
        Option(metavar="FILE", help="Only these ids: a list, a table, or - for standard input."),
    ] = None,
    best: Annotated[int | None, Option(metavar="N", help="The best N of each name.")] = None,
    diverse: Annotated[
        int | None, Option(metavar="N", help="At most N of each name, which cover its variety.")
    ] = None,
    min_score: Annotated[float | None, Option(help="In place of the run's cut.")] = None,
    licence: Licence = None,
    min_side: Annotated[int | None, Option(metavar="N", help="Leave out smaller images.")] = None,
    resize: Annotated[int | None, Option(metavar="N", help="Shrink to this longest side.")] = None,
    split: Annotated[
        str | None, Option(metavar="80/10/10", help="Shares of train, validation and test.")
    ] = None,
    resplit: Annotated[
        bool, Option("--resplit", help="Forget the splits that earlier exports gave.")
    ] = False,
    keep_metadata: Annotated[
        bool, Option("--keep-metadata", help="Keep GPS positions and other private metadata.")
    ] = False,
    update: Annotated[
        bool, Option("--update", help="Bring an earlier export in DEST up to date.")
    ] = False,
    workers: Workers = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Write the kept images or their outlines out, with their credits."""
    from imglean.exports.id_lists import read_ids

    with TerminalProgress() as progress:
        count = (
            Common(workers=workers, cluster=cluster)
            .open(run, progress)
            .export(
                destination,
                format,
                names=names or None,
                ids=None if ids is None else read_ids(ids),
                best=best,
                diverse=diverse,
                min_score=min_score,
                licence=licence or "any",
                min_side=min_side,
                resize=resize,
                split=split,
                resplit=resplit,
                keep_metadata=keep_metadata,
                update=update,
            )
        )
    if json:
        print_json_lines([{"destination": destination, "images": count}])
    else:
        say(f"Exported {count:,} images to {destination}")


def _comma_list(values: list[str] | None) -> list[str] | None:
    return [part.strip() for value in values or () for part in value.split(",")] or None
