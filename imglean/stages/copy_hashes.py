"""Hash each image's keypoints, so that its copies can be found."""

import pyarrow as pa

from cluster.run.rows import Row
from imglean.models.base import Models, ShippedWeights
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.stage import ImageStage
from imglean.stages.thumbnail import SCREENING_SIDE


def _measure(image: StageImage, models: Models) -> Row:
    from processing.dedup.colour import is_grey
    from processing.dedup.frames import unframed
    from processing.dedup.hashing import keypoint_codes

    rgb = image.decoded(SCREENING_SIDE).rgb
    content = unframed(rgb)
    return {
        "content": content.size / rgb.size,
        "is_grey": is_grey(content),
        "codes": keypoint_codes(content).tobytes(),
    }


COPY_HASHES = ImageStage(
    name="copy-hashes",
    label="checking",
    version=2,
    uses=lambda models: [ShippedWeights("copies")],
    # `content` is the share of the picture that lies inside any frame.
    columns={"content": pa.float32(), "is_grey": pa.bool_(), "codes": pa.binary()},
    measure=_measure,
)
