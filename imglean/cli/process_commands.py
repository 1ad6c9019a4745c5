"""The commands that judge and review a run's images."""

from contextlib import suppress
from typing import Annotated

from typer import Option

from cluster.progress import Progress
from imglean.cli.app import app
from imglean.cli.options import (
    Common,
    Exclude,
    Json,
    NamesFile,
    Processing,
    RunArgument,
    with_option_groups,
)
from imglean.cli.terminal import (
    TerminalProgress,
    conclude,
    print_json_lines,
    print_status,
    say,
)


@app.command()
@with_option_groups
def process(
    run: RunArgument,
    processing: Processing,
    common: Common,
    names: NamesFile = None,
    exclude: Exclude = None,
    stop_excluding: Annotated[
        list[str] | None, Option(metavar="PATH", help="Take an --exclude back. Repeatable.")
    ] = None,
) -> None:
    """Clean, rank, outline and cluster a run, and write its report."""
    with TerminalProgress() as progress:
        common.start_workers(["imglean.stages"])
        result = common.open(run, progress, processing.settings()).process(
            until=processing.until,
            refit=processing.refit,
            names=names,
            exclude=exclude or (),
            stop_excluding=stop_excluding or (),
        )
    conclude(result, common.json)


@app.command()
def status(run: RunArgument, json: Json = False) -> None:
    """Count images by name and reason, and say what is left to do."""
    from imglean.run import Run

    print_status(Run(run).status(), json)


@app.command()
@with_option_groups
def serve(
    run: RunArgument,
    common: Common,
    port: Annotated[int, Option(help="Default: any free one.", show_default=False)] = 0,
    host: Annotated[
        str, Option(help="Other than loopback, the address gets a token.")
    ] = "127.0.0.1",
) -> None:
    """Review and search a run in a browser."""
    with (
        common.open(run, Progress()).serve(host=host, port=port) as server,
        suppress(KeyboardInterrupt),
    ):
        if common.json:
            print_json_lines([{"url": server.url}])
        else:
            say(f"Open {server.url} to review. Ctrl-C stops.")
        server.wait()
