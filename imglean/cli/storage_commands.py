"""The commands that change which images a run stores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from imglean.cli.app import app
from imglean.cli.options import (
    Common,
    KindOption,
    Output,
    with_option_groups,
)
from imglean.cli.terminal import (
    TerminalProgress,
    conclude,
)

if TYPE_CHECKING:
    pass


@app.command()
@with_option_groups
def add(
    path: Annotated[Path, Argument(help="A folder (subfolder = name), or a table with `path`.")],
    output: Output,
    common: Common,
    curated: Annotated[
        bool, Option("--curated", help="Drop only broken files and exact copies.")
    ] = False,
    kind: KindOption = "object",
) -> None:
    """Take in local images."""
    with TerminalProgress() as progress:
        result = common.open(output, progress).add(path, curated=curated, kind=kind)
    conclude(result, common.json)
