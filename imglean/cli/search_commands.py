"""The command that searches a run's images."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from imglean.cli.app import app
from imglean.cli.options import Json, RunArgument
from imglean.cli.terminal import TerminalProgress, print_json_lines, say


@app.command()
def search(
    run: RunArgument,
    text: Annotated[list[str] | None, Argument(metavar="TEXT", show_default=False)] = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="Search by this picture.")] = None,
    count: Annotated[int, Option("--count", "-n", min=1, help="How many to give.")] = 20,
    dropped: Annotated[bool, Option("--dropped", help="Search the dropped images too.")] = False,
    json: Json = False,
) -> None:
    """Find the images that best fit a text or a picture."""
    from imglean.run import Run

    with TerminalProgress() as progress:
        query = " ".join(text) if text else None
        matches = Run(run, progress=progress).search(
            query, image=image, count=count, dropped=dropped
        )
    if json:
        print_json_lines(matches)
    else:
        for match in matches:
            say(f"{match.score:.3f}  {match.name or '(no name)'}  {match.source}")
