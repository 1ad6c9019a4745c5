"""Find a run's prototypes in other pictures, and draw them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.dataset.outlines import outline_loops, terms_of
from imglean.dataset.tables import clusters
from imglean.inputs.pictures import Paths, for_each, output_paths, picture_files
from imglean.models.base import Models, PatchEmbedder
from imglean.paths import Location
from processing.arrays import Floats, Points
from processing.reasons import Refusal

_MAX_TEMPLATES = 400
_DRAWN_SIDE, _EXAMPLE_SIDE = 1200, 480


@dataclass(frozen=True)
class FoundShape:
    name: str | None
    cluster: int
    score: float
    x: float  # The outline's centre, in the upright image.
    y: float
    scale: float  # Against the prototype in its own image, which is mirrored left to right if
    angle: float  # `mirrored`, and then turned clockwise by this many degrees.
    mirrored: bool
    box: list[float]  # Left, top, width and height.
    points: list[list[float]]


@dataclass(frozen=True)
class ShapesInImage:
    image: str
    shapes: list[FoundShape]  # Best first.
    drawing: str | None
    error: str | None = None


@dataclass(frozen=True)
class _Template:
    name: str | None
    cluster: int
    points: Points  # A member of the cluster, laid on its prototype.
    embedding: Floats | None = None  # The mean patch embedding of the name's objects.


def find_prototypes_in(
    store: Store,
    images: Paths,
    output: Location | None,
    names: Collection[str],
    min_score: float,
    models: Models,
    workers: int | None,
    progress: Progress,
) -> list[ShapesInImage]:
    if patches := models.patches:
        patches.fetch(progress)
        models.segmenter.fetch(progress)
    files, templates = picture_files(images), _templates(store, names, patches)
    drawings = output_paths(files, output, ".jpg")
    results = for_each(
        partial(_find, templates=templates, models=models, min_score=min_score),
        files,
        drawings,
        seconds_each=0.3 + 0.03 * sum(template.embedding is None for template in templates),
        workers=workers,
        progress=progress,
        stage="finding shapes",
    )
    return [
        ShapesInImage(file.text, [], None, str(found))
        if isinstance(found, Refusal)
        else ShapesInImage(file.text, found, str(drawing) if drawing else None)
        for file, drawing, found in zip(files, drawings, results, strict=True)
    ]


def _templates(
    store: Store, names: Collection[str], patches: PatchEmbedder | None
) -> list[_Template]:
    from processing.shapes.polygons import laid_on
    from processing.shapes.prototypes import typical_members

    by_cluster = [
        [members[index] for index in typical_members(terms_of(members))]
        for _, members in clusters(store)
        if not names or members[0]["name"] in names
    ]
    if missing := set(names) - {rows[0]["name"] for rows in by_cluster}:
        raise InputError(f"{store.location} has no prototype of {min(missing)!r}.")
    if not by_cluster:
        raise ImgleanError(f"{store.location} has no prototypes. `imglean process` finds them.")
    templates, most = [], max(1, _MAX_TEMPLATES // len(by_cluster))
    for name, own in groupby(by_cluster, lambda rows: rows[0]["name"]):
        pairs = [(row, outline_loops(rows[0])[0]) for rows in own for row in rows[:most]]
        embedding = _embedding(store, [row for row, _ in pairs], patches) if patches else None
        templates += [
            _Template(name, row["cluster"], laid_on(outline_loops(row)[0], prototype), embedding)
            for row, prototype in pairs
        ]
    return templates


def _embedding(store: Store, rows: list[Row], patches: PatchEmbedder) -> Floats | None:
    from processing.images.decoding import decode
    from processing.shapes.detection.appearance import mean_embedding, spread_sample

    examples = []
    for row in spread_sample(rows):
        rgb = decode(read_image(store, row), _EXAMPLE_SIDE).rgb
        examples.append((rgb, outline_loops(row)[0] * len(rgb) / row["height"]))
    return mean_embedding(examples, patches.patch_grids)


def _find(
    data: bytes,
    drawing: Path | None,
    templates: list[_Template],
    models: Models,
    min_score: float,
) -> list[FoundShape]:
    from processing.images.decoding import decode
    from processing.shapes.detection.detection import SIDE
    from processing.shapes.detection.scenes import Scene, find_in_scene

    picture = decode(data, SIDE)
    zoom, shapes = max(picture.width, picture.height) / max(picture.rgb.shape[:2]), []
    outlines = [template.points for template in templates]
    embeddings, scene = [template.embedding for template in templates], Scene(picture.rgb)
    if models.patches and any(embedding is not None for embedding in embeddings):
        scene = Scene.described(
            picture.rgb, models.segmenter.trace(data), models.patches.patch_grids
        )
    for found in find_in_scene(scene, outlines, embeddings, min_score):
        template, points = templates[found.template], (found.points + 0.5) * zoom
        x, y = points.mean(axis=0).round(1).tolist()
        box = np.r_[points.min(axis=0), np.ptp(points, axis=0)].round(1).tolist()
        pose = round(found.scale * zoom, 4), round(math.degrees(found.angle), 1), found.mirrored
        score, outline = round(found.score, 4), points.round(1).tolist()
        shapes.append(FoundShape(template.name, template.cluster, score, x, y, *pose, box, outline))
    if drawing:
        _draw(data, shapes, drawing)
    return shapes


def _draw(data: bytes, shapes: list[FoundShape], path: Path) -> None:
    from PIL import Image, ImageDraw, ImageFont

    from processing.images.decoding import decode

    picture = decode(data, _DRAWN_SIDE)
    image = Image.fromarray(picture.rgb)
    pen, zoom = ImageDraw.Draw(image), image.width / picture.width
    width = max(2, max(image.size) // 250)
    for shape in shapes:
        points = (np.array([*shape.points, shape.points[0]]) * zoom).ravel().tolist()
        pen.line(points, "white", width + 2, "curve")
        pen.line(points, "#d6336c", width, "curve")
        corner = np.maximum(np.array(shape.box[:2]) * zoom - [0, 8 * width], 2).tolist()
        caption, font = (
            f"{shape.name or 'shape'} {shape.score:.2f}",
            ImageFont.load_default(7 * width),
        )
        pen.text(corner, caption, "white", font, stroke_width=2, stroke_fill="#d6336c")
    image.save(path, quality=90)
