"""The stages of `process`. To add one, write its module and list it here.

Only name stages are listed, in the order in which they run. Image stages and run stages are found
through the inputs that those declare. Filters are listed in `filters/__init__.py`.
"""

from imglean.stages import (
    corrections,
    cut,
    embedding_clusters,
    filters,
    learn,
    named_objects,
    rank,
    shapes,
    specimens,
)

NAME_STAGES = (
    filters.STAGE,
    rank.STAGE,
    learn.STAGE,
    specimens.STAGE,
    named_objects.STAGE,
    corrections.STAGE,
    shapes.STAGE,
    cut.STAGE,  # Last, so that moving the cut recomputes nothing.
)

# No name stage reads these. Each runs if the step has made its inputs.
FINAL_STAGES = (embedding_clusters.EMBEDDING_CLUSTERS,)
