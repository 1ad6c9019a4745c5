"""The commands that name what a photo shows."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from cluster.errors import InputError
from imglean.cli.app import app
from imglean.cli.options import Common, Images, Models, RunArgument, with_option_groups
from imglean.cli.terminal import TerminalProgress, print_for_images, print_json_lines, say


@app.command()
@with_option_groups
def index(
    run: RunArgument,
    common: Common,
    models: Models = None,
    refit: Annotated[bool, Option("--refit", help="Learn the vocabularies anew.")] = False,
) -> None:
    """Index a run for `identify`, or add its new images to the index."""
    with TerminalProgress() as progress:
        summary = common.open(run, progress, {"models": models}).index(refit=refit)
    if common.json:
        print_json_lines([summary])
    else:
        views = f", {summary.views:,} views of places" if summary.views else ""
        say(f"Indexed {summary.images:,} images{views}, in {summary.bytes / 1e6:,.1f} MB.")


@app.command()
@with_option_groups
def identify(
    run: RunArgument,
    images: Images,
    common: Common,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Draw each beside its matches, as DIR/<stem>.jpg."
        ),
    ] = None,
    near: Annotated[
        str | None, Option(metavar="LAT,LON", help="Where they were taken. Default: from EXIF.")
    ] = None,
    expand: Annotated[
        bool, Option("--expand", help="Search the run's sources for the title's keywords.")
    ] = False,
    contact: Annotated[str | None, Option(help="For --expand: your email address or URL.")] = None,
) -> None:
    """Name the sculpture, object or landmark in each image."""
    from imglean.identification.answers import Identification

    def summary(found: Identification) -> str:
        verdict = (
            f"{found.caption()} (confidence {found.confidence:.2f})" if found.name else "no match"
        )
        return verdict + (f"; see {found.drawing}" if found.drawing else "")

    with TerminalProgress() as progress:
        opened = common.open(run, progress, {"crawl.contact": contact})
        results = opened.identify(
            images, output, near=_position(near) if near else None, expand=expand
        )
    print_for_images(results, common.json, summary)


def _position(text: str) -> tuple[float, float]:
    numbers = re.fullmatch(r"\s*([-+]?\d+(?:[.,]\d+)??)\s*[,; ]\s*([-+]?\d+(?:[.,]\d+)?)\s*", text)
    if not numbers:
        raise InputError(f"--near takes LAT,LON in degrees, as in 51.5,-0.07, not {text!r}.")
    return float(numbers[1].replace(",", ".")), float(numbers[2].replace(",", "."))
