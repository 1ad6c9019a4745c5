"""The commands about shapes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from imglean.cli.app import app, shapes
from imglean.cli.options import Images, Json, Models, RunArgument, Workers
from imglean.cli.terminal import TerminalProgress, print_for_images, print_json_lines, say


@app.command()
def outline(
    images: Images,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the masks.")],
    all_objects: Annotated[bool, Option("--all", help="Every object, not only the main.")] = False,
    precise: Annotated[
        bool, Option("--precise", help="Better masks by SAM 2.1. Needs the torch extra.")
    ] = False,
    models: Models = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Write the main object of each image as DIR/<stem>.png, white on black."""
    from imglean.shapes.outlining import Outlined, outline

    def summary(outlined: Outlined) -> str:
        flaw = outlined.objects[0].flaw if outlined.objects else "no object found"
        return f"{outlined.mask} ({flaw})" if flaw else str(outlined.mask)

    with TerminalProgress() as progress:
        results = outline(
            images,
            output,
            all_objects=all_objects,
            precise=precise,
            models=models,
            workers=workers,
            progress=progress,
        )
    print_for_images(results, json, summary)


@shapes.command()
def train(
    folder: Annotated[Path, Argument(help="Silhouettes or photos (subfolder = class).")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    seed: Annotated[int, Option(min=0, help="For the codebook.")] = 0,
    models: Models = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Train a shape classifier."""
    from imglean.shapes.classifying import train_shapes

    with TerminalProgress() as progress:
        trained = train_shapes(
            folder, output, seed=seed, models=models, workers=workers, progress=progress
        )
        for file, cause in trained.skipped.items():
            progress.note(f"Left out {file}: {cause}")
    if json:
        print_json_lines([trained])
    else:
        total = sum(trained.classes.values())
        say(f"Trained on {total:,} shapes of {len(trained.classes):,} classes: {output}")


@shapes.command()
def classify(
    model: Annotated[Path, Argument(help="From `shapes train`.")],
    images: Images,
    models: Models = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Name the shape in each image."""
    from imglean.shapes.classifying import classify_shapes

    with TerminalProgress() as progress:
        results = classify_shapes(model, images, models=models, workers=workers, progress=progress)
    print_for_images(results, json, lambda named: f"{named.label} ({named.score:.2f})")


@shapes.command()
def find(
    run: RunArgument,
    images: Images,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Draw them as DIR/<stem>.jpg.")
    ] = None,
    name: Annotated[list[str] | None, Option(help="Only this name's. Repeatable.")] = None,
    min_score: Annotated[float, Option(min=0, max=1, help="Report nothing under this.")] = 0.5,
    models: Models = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Find a run's prototypes in other pictures."""
    from imglean.run import Run
    from imglean.shapes.finding import ShapesInImage

    def summary(found: ShapesInImage) -> str:
        parts = (
            f"{shape.name or 'shape'} ({shape.score:.2f}) at {shape.x:.0f},{shape.y:.0f}, "
            f"scale {shape.scale:.2f}, angle {shape.angle:.0f}"
            for shape in found.shapes
        )
        return "; ".join(parts) or "nothing found"

    with TerminalProgress() as progress:
        opened = Run(
            run, {"models": models} if models else None, workers=workers, progress=progress
        )
        results = opened.find_shapes(images, output, names=name or (), min_score=min_score)
    print_for_images(results, json, summary)
