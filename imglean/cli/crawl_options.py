"""The options of the commands that search and download."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crawler.providers import CAPTIONS, DEFAULT_SOURCES, SOURCES
from imglean.cli.options import Columns, KindOption, Licence

Sources = Annotated[
    list[str] | None,
    Option(
        "--source",
        help=f"Where to search: {', '.join(SOURCES)}, {CAPTIONS}. Repeatable. "
        f"Default: {', '.join(DEFAULT_SOURCES)}.",
    ),
]
Want = Annotated[
    int | None,
    Option(metavar="N", help="Go on until each name has N kept pictures. --limit caps downloads."),
]


@dataclass
class Downloading:
    """The options of every command that downloads."""

    contact: Annotated[
        str | None, Option(help="Your email address or URL, sent in the User-Agent.")
    ] = None
    resize: Annotated[
        int | None, Option(metavar="N", help="Store JPEGs with the longest side at most N.")
    ] = None
    allow_network: Annotated[
        list[str] | None, Option(metavar="CIDR", help="A private range that may be crawled.")
    ] = None
    proxy: Annotated[
        str | None, Option(metavar="URL", help="An HTTP proxy to send every request through.")
    ] = None

    def settings(self) -> dict[str, Any]:
        return {f"crawl.{field.name}": getattr(self, field.name) for field in fields(self)}


@dataclass
class Searching:
    """The options of the commands that take names."""

    names: Annotated[list[str] | None, Argument(metavar="NAME...", show_default=False)] = None
    output: Annotated[
        str | None, Option("--output", "-o", metavar="RUN", help="A folder or s3://bucket/prefix.")
    ] = None
    names_file: Annotated[
        Path | None,
        Option("--names", metavar="FILE", help="A list, or a table of name, sense and keywords."),
    ] = None
    wikipedia_list: Annotated[
        str | None, Option(metavar="PAGE", help="Take names from this list page: a title or URL.")
    ] = None
    kind: KindOption = "object"
    limit: Annotated[int | None, Option(help="Images to download for each name. Default: 300.")] = (
        None
    )
    source: Sources = None
    captions: Annotated[
        str | None,
        Option(metavar="PATH", help="A list of URLs and captions to search, on disk or S3."),
    ] = None
    columns: Columns = None
    licence: Licence = None
    seed_url: Annotated[
        list[str] | None, Option(metavar="URL", help="Crawl from this page, without searching.")
    ] = None
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show senses and queries, and download no image.")
    ] = False

    def settings(self) -> dict[str, Any]:
        return {
            "crawl.limit": self.limit,
            "crawl.sources": self.source,
            "crawl.licence": self.licence,
        }
