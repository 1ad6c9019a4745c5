"""The commands that give out a run's tables and images."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from imglean.cli.app import app
from imglean.cli.options import (
    Json,
    Licence,
    RunArgument,
)
from imglean.cli.terminal import (
    TerminalProgress,
    print_json_lines,
    say,
)

if TYPE_CHECKING:
    pass


@app.command()
def table(
    run: RunArgument,
    name: Annotated[str, Argument(metavar="images|prototypes|pages")],
    json: Annotated[bool, Option("--json", hidden=True)] = True,
) -> None:
    """Print a table as JSON Lines."""
    from imglean.run import Run

    print_json_lines(Run(run).rows(name))


@app.command()
def export(
    run: RunArgument,
    destination: Annotated[str, Argument(metavar="DEST", help="A new folder or s3:// prefix.")],
    format: Annotated[
        str, Option(help="imagefolder, webdataset, parquet, coco, svg, tps or csv.")
    ] = "imagefolder",
    best: Annotated[int | None, Option(metavar="N", help="At most N of each name.")] = None,
    min_score: Annotated[float | None, Option(help="In place of the run's cut.")] = None,
    licence: Licence = None,
    min_side: Annotated[int | None, Option(metavar="N", help="Leave out smaller images.")] = None,
    resize: Annotated[int | None, Option(metavar="N", help="Shrink to this longest side.")] = None,
    split: Annotated[
        str | None, Option(metavar="80/10/10", help="Shares of train, validation and test.")
    ] = None,
    json: Json = False,
) -> None:
    """Write the kept images or their outlines out, with their credits."""
    from imglean.run import Run

    with TerminalProgress() as progress:
        count = Run(run, progress=progress).export(
            destination,
            format,
            best=best,
            min_score=min_score,
            licence=licence or "any",
            min_side=min_side,
            resize=resize,
            split=split,
        )
    if json:
        print_json_lines([{"destination": destination, "images": count}])
    else:
        say(f"Exported {count:,} images to {destination}")
