"""Trace each image's main object."""

from cluster.run.rows import Row
from imglean.dataset.schema import JUDGEMENT
from imglean.models.base import Models
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.stage import ImageStage

_OUTLINE_POINTS, _HOLE_POINTS = 240, 48


def _measure(image: StageImage, models: Models) -> Row:
    from processing.shapes.fourier import describe
    from processing.shapes.polygons import resample, smoothed

    tracing = models.segmenter.trace(image.data)
    if not tracing.outlines:
        return {"outline_flaw": "no object found", "objects": 0}
    main = tracing.outlines[0]
    loops = [
        resample(smoothed(main.points), _OUTLINE_POINTS),
        *(resample(smoothed(hole), _HOLE_POINTS) for hole in main.holes),
    ]
    # As shares of the width and height, which hold for the original and for any thumbnail.
    shares = [(loop + 0.5) / tracing.picture.rgb.shape[1::-1] for loop in loops]
    return {
        "outline": [loop.astype("<f4").tobytes() for loop in shares],
        "terms": describe(loops[0]).terms.astype("<c8").tobytes(),
        "outline_flaw": main.flaw,
        "objects": len(tracing.outlines),
    }


OUTLINE = ImageStage(
    name="outline",
    label="outlining",
    version=4,
    uses=lambda models: [models.segmenter],
    columns={
        column: JUDGEMENT.field(column).type
        for column in ("outline", "terms", "outline_flaw", "objects")
    },
    measure=_measure,
)
