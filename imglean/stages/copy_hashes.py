"""Hash each image's keypoints, so that its copies can be found."""

import pyarrow as pa

from cluster.run.rows import Row
from imglean.models.base import Models, ShippedWeights
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.stage import ImageStage
from imglean.stages.thumbnail import SCREENING_SIDE


def _measure(image: StageImage, models: Models) -> Row:
    import cv2

    from processing.dedup.frames import unframed
    from processing.dedup.index import codes_of
    from processing.dedup.landmarks import find_landmarks

    rgb = image.decoded(SCREENING_SIDE).rgb
    content = unframed(rgb)
    keypoints = find_landmarks(cv2.cvtColor(content, cv2.COLOR_RGB2GRAY))
    return {"content": content.size / rgb.size, "codes": codes_of(keypoints.patches).tobytes()}


COPY_HASHES = ImageStage(
    name="copy-hashes",
    label="checking",
    version=1,
    uses=lambda models: [ShippedWeights("copies")],
    # `content` is the share of the picture that lies inside any frame.
    columns={"content": pa.float32(), "codes": pa.binary()},
    measure=_measure,
)
