"""The commands that make and read a run.

Each imports the product only when it runs, which keeps `--help` quick.
"""

import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from imglean.cli.app import app
from imglean.cli.options import (
    Common,
    Downloading,
    Json,
    KindOption,
    Licence,
    Output,
    Processing,
    RunArgument,
    Searching,
    with_option_groups,
)
from imglean.cli.terminal import (
    TerminalProgress,
    print_json_lines,
    print_queries,
    print_status,
    say,
)

if TYPE_CHECKING:
    from imglean.status import Status


@app.command()
@with_option_groups
def harvest(
    searching: Searching, downloading: Downloading, processing: Processing, common: Common
) -> None:
    """Search, download, clean, rank, outline, cluster and report."""
    _search(searching, downloading, common, processing)


@app.command()
@with_option_groups
def crawl(searching: Searching, downloading: Downloading, common: Common) -> None:
    """Search and download only."""
    _search(searching, downloading, common, None)


@app.command()
@with_option_groups
def fetch(
    urls: Annotated[Path, Argument(metavar="LIST", help="txt, csv, tsv, json, jsonl or parquet.")],
    output: Output,
    downloading: Downloading,
    common: Common,
    url_column: Annotated[str | None, Option(help="The column of URLs, if not `url`.")] = None,
    caption_column: Annotated[str | None, Option(help="The column of captions.")] = None,
) -> None:
    """Download a list of URLs."""
    with TerminalProgress() as progress:
        run = common.open(output, progress, downloading.settings())
        result = run.fetch(urls, url_column=url_column, caption_column=caption_column)
    _conclude(result, common)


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
    _conclude(result, common)


@app.command()
@with_option_groups
def process(run: RunArgument, processing: Processing, common: Common) -> None:
    """Clean, rank, outline and cluster a run, and write its report."""
    with TerminalProgress() as progress:
        result = common.open(run, progress, processing.settings()).process(
            until=processing.until, refit=processing.refit
        )
    _conclude(result, common)


@app.command()
def status(run: RunArgument, json: Json = False) -> None:
    """Count images by name and reason, and say what is left to do."""
    from imglean.run import Run

    print_status(Run(run).status(), json)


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


@app.command()
@with_option_groups
def demo(
    output: Output,
    processing: Processing,
    common: Common,
    images: Annotated[
        Path | None, Option(metavar="FOLDER", help="Serve these photos (subfolder = name).")
    ] = None,
    names: Annotated[
        Path | None, Option(metavar="FILE", help="Names to generate shapes for.")
    ] = None,
    limit: Annotated[int | None, Option(help="Images to download for each name.")] = None,
) -> None:
    """Run `harvest` against a generated web on loopback."""
    from imglean.inputs.names import read_names

    given = list(read_names(names)) if names else []
    with TerminalProgress() as progress:
        run = common.open(output, progress, {"crawl.limit": limit}, processing.settings())
        result = run.demo(images, names=given, until=processing.until, refit=processing.refit)
    _conclude(result, common)


def _search(
    searching: Searching, downloading: Downloading, common: Common, processing: Processing | None
) -> None:
    from crawler.keywords.names import Name
    from crawler.manners.identity import ContactNeeded
    from imglean.inputs.names import read_names

    names: list[str | Name] = [*(searching.names or ())]
    names += read_names(searching.names_file) if searching.names_file else ()
    flags = searching.settings() | downloading.settings()
    flags |= processing.settings() if processing else {}
    until, refit = (processing.until, processing.refit) if processing else (None, False)
    if not (searching.output or searching.dry_run):
        raise InputError("Give the run's folder with -o RUN.")
    try:
        with TerminalProgress() as progress, TemporaryDirectory() as nowhere:
            run = common.open(searching.output or nowhere, progress, flags)
            names += run.wikipedia_names(page) if (page := searching.wikipedia_list) else ()
            if searching.dry_run:
                print_queries(run.queries(names, kind=searching.kind), common.json)
                return
            result = run.harvest(
                names,
                kind=searching.kind,
                seed_urls=searching.seed_url or (),
                until=until,
                refit=refit,
            )
    except ContactNeeded:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        question = "Wikimedia asks how to reach you. Your email address or URL"
        downloading.contact = typer.prompt(question, err=True)
        _search(searching, downloading, common, processing)
    else:
        _conclude(result, common)


def _conclude(result: "Status", common: Common) -> None:
    print_status(result, common.json)
    if not result.obtained:
        raise ImgleanError("No image was obtained.")
