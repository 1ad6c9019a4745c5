"""The columns that processing adds to a run's rows."""

import pyarrow as pa

from cluster.run.rows import SCHEMA

COPY_CREDIT = ("source", "page_url", "author", "licence", "licence_url")

# A loop is packed float32 pairs (x, y), as shares of the upright image's width and height.
INSTANCE = pa.struct(
    {
        "loops": pa.list_(pa.binary()),  # The outline, and then its holes.
        "pieces": pa.list_(pa.binary()),
        "flaw": pa.string(),
        "confidence": pa.float64(),
    }
)

JUDGEMENT = pa.schema(
    {
        "status": pa.string(),
        "duplicate_of": pa.string(),
        "copy_group": pa.string(),  # The same for all copies of an image, under any name.
        "copies": pa.list_(pa.struct(dict.fromkeys(COPY_CREDIT, pa.string()))),
        "drawing": pa.float64(),
        "score": pa.float64(),
        "text_score": pa.float64(),
        "visual_score": pa.float64(),
        "suggested_name": pa.string(),  # What it more probably shows,
        "suggestion_margin": pa.float64(),  # and by how much, in standard deviations.
        "has_outline": pa.bool_(),
        "outline_flaw": pa.string(),
        "outline": pa.list_(pa.binary()),
        "terms": pa.binary(),
        "outline_confidence": pa.float64(),  # The expected IoU with the true mask.
        "objects": pa.int32(),
        "instances": pa.list_(INSTANCE),
        "all_instances": pa.bool_(),  # Whether every object was told apart, and soundly outlined.
        "cluster": pa.int32(),
        "cluster_place": pa.int32(),  # By distance from the prototype, which is 0.
        "cluster_spread": pa.float64(),
        "cluster_keyword": pa.string(),
    }
)
RESULT = pa.unify_schemas([SCHEMA, JUDGEMENT])
