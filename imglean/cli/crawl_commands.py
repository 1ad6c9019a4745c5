"""The commands that download images."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cluster.errors import ImgleanError, InputError
from imglean.cli.app import app
from imglean.cli.crawl_options import Downloading, Searching, Sources, Want
from imglean.cli.options import (
    Columns,
    Common,
    Exclude,
    Models,
    Output,
    Processing,
    column_headings,
    with_option_groups,
)
from imglean.cli.terminal import (
    TerminalProgress,
    conclude,
    print_json_lines,
    print_status,
    say,
)

if TYPE_CHECKING:
    from crawler.keywords.names import Queries
    from imglean.dataset.status import Status
    from imglean.doctor import Check


@app.command()
@with_option_groups
def harvest(
    searching: Searching,
    downloading: Downloading,
    processing: Processing,
    common: Common,
    want: Want = None,
    exclude: Exclude = None,
) -> None:
    """Search, download, clean, rank, outline, cluster and report."""
    _search(searching, downloading, common, processing, want, exclude)


@app.command()
@with_option_groups
def crawl(searching: Searching, downloading: Downloading, common: Common) -> None:
    """Search and download only."""
    _search(searching, downloading, common, None)


@app.command()
@with_option_groups
def fetch(
    urls: Annotated[
        Path, Argument(metavar="LIST", help="txt, csv, tsv, json, jsonl, parquet or xlsx.")
    ],
    output: Output,
    downloading: Downloading,
    common: Common,
    url_column: Annotated[str | None, Option(help="The column of URLs, if not `url`.")] = None,
    caption_column: Annotated[str | None, Option(help="The column of captions.")] = None,
    columns: Columns = None,
    exclude: Exclude = None,
) -> None:
    """Download a list of URLs."""
    with TerminalProgress() as progress:
        from crawler.worker import DOWNLOAD_MODULES

        common.start_workers(DOWNLOAD_MODULES)
        run = common.open(output, progress, downloading.settings())
        result = run.fetch(
            urls,
            url_column=url_column,
            caption_column=caption_column,
            columns=column_headings(columns),
            exclude=exclude or (),
        )
    _conclude(result, common.json)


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
    want: Want = None,
) -> None:
    """Run `harvest` against a generated web on loopback."""
    from imglean.inputs.names import read_names

    given = list(read_names(names)) if names else []
    with TerminalProgress() as progress:
        run = common.open(output, progress, {"crawl.limit": limit}, processing.settings())
        result = run.demo(
            images, names=given, want=want, until=processing.until, refit=processing.refit
        )
    _conclude(result, common.json)


@app.command()
@with_option_groups
def doctor(
    downloading: Downloading,
    common: Common,
    location: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run, or the place for one, to check too.")
    ] = None,
    source: Sources = None,
    models: Models = None,
) -> None:
    """Check the install, models and store, and try each source with one real download."""

    def show(check: "Check") -> None:
        if common.json:
            print_json_lines([check])
        else:
            say(f"{'ok' if check.works else 'FAILED':7} {check.name:12} {check.message}")

    flags = downloading.settings() | {"crawl.sources": source, "models": models}
    with TerminalProgress() as progress, TemporaryDirectory() as nowhere:
        checks = common.open(location or nowhere, progress, flags).doctor(show)
    if failed := [check.name for check in checks if not check.works]:
        raise ImgleanError(f"These checks failed: {', '.join(failed)}.")


def _search(
    searching: Searching,
    downloading: Downloading,
    common: Common,
    processing: Processing | None,
    want: int | None = None,
    exclude: list[str] | None = None,
) -> None:
    from crawler.keywords.names import Name
    from crawler.politeness.identity import ContactNeeded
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
                _print_queries(run.queries(names, kind=searching.kind), common.json)
                return
            result = run.harvest(
                names,
                want=want,
                kind=searching.kind,
                seed_urls=searching.seed_url or (),
                captions=searching.captions,
                columns=column_headings(searching.columns),
                until=until,
                refit=refit,
                exclude=exclude or (),
            )
    except ContactNeeded as needed:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        if downloading.contact:
            typer.echo(str(needed), err=True)
        question = "Wikimedia asks how to reach you. Your email address or URL"
        downloading.contact = typer.prompt(question, err=True)
        _search(searching, downloading, common, processing, want, exclude)
    else:
        _conclude(result, common.json)


def _conclude(status: "Status", as_json: bool) -> None:
    """Print the status. If no image came because no server was reached, that is the error."""
    from crawler.frontier.network import OFFLINE

    offline = [remark for remark in status.remarks if remark.startswith(OFFLINE)]
    if offline and not status.obtained:
        print_status(status, as_json)
        raise ImgleanError(offline[0])
    conclude(status, as_json)


def _print_queries(names: "list[Queries]", as_json: bool) -> None:
    if as_json:
        print_json_lines(names)
        return
    for name in names:
        sense = f"{name.sense}: {name.definition}" if name.sense else "no WordNet sense"
        if name.kind != "object":
            sense = name.kind + (
                " at {:.5f},{:.5f}".format(*name.position) if name.position else ""
            )
        say(f"{name.name} ({sense})\n  {', '.join(name.queries)}")
        if name.wikidata_item:
            say(f"  On Commons: files that depict {name.wikidata_item}")
        if name.commons_category:
            say(f"  On Commons: the category {name.commons_category}")
        for other, definition in name.other_senses.items():
            say(f"  Other sense {other}: {definition}")
    if example := next((name for name in names if name.other_senses), None):
        say(
            "To pin another sense, give --names a CSV file like this:\n"
            f"  name,sense\n  {example.name},{next(iter(example.other_senses))}"
        )
