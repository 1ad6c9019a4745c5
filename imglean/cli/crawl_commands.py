"""The commands that download images."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cluster.errors import InputError
from imglean.cli.app import app
from imglean.cli.crawl_options import Downloading, Searching
from imglean.cli.options import (
    Common,
    Output,
    Processing,
    with_option_groups,
)
from imglean.cli.terminal import (
    TerminalProgress,
    conclude,
    print_queries,
)

if TYPE_CHECKING:
    pass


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
    conclude(result, common.json)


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
    conclude(result, common.json)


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
        conclude(result, common.json)
