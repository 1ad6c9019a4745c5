"""Describe each image by one vector, which ranking, filters and search all use."""

import pyarrow as pa

from cluster.run.rows import Row
from imglean.models.base import Models
from imglean.pipeline.by_shard import StageImage
from imglean.pipeline.stage import ImageStage


def _decode(image: StageImage, models: Models) -> Row:
    return {"rgb": image.decoded(models.pictures.side).rgb}


def _embed(rows: list[Row], models: Models) -> list[Row]:
    embeddings = models.pictures.embed([row["rgb"] for row in rows])
    return [{"embedding": embedding.astype("<f2").tobytes()} for embedding in embeddings]


EMBEDDING = ImageStage(
    name="embedding",
    label="embedding",
    version=1,
    uses=lambda models: [models.pictures],
    columns={"embedding": pa.binary()},  # Half-precision floats.
    measure=_decode,
    finish=_embed,
)
