"""Decode each image, which shows whether it is sound, and keep a small JPEG of it."""

import pyarrow as pa

from cluster.run.rows import Row
from imglean.models.base import Models
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.stage import ImageStage

SCREENING_SIDE = 224  # Stages that ask for this size share one decode.


def _measure(image: StageImage, models: Models) -> Row:
    from processing.images.thumbnails import encode_thumbnail

    return {"thumbnail": encode_thumbnail(image.decoded(SCREENING_SIDE).rgb)}


THUMBNAIL = ImageStage(
    name="thumbnail",
    label="checking",
    version=1,
    columns={"thumbnail": pa.binary()},
    measure=_measure,
)
