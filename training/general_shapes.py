"""Outline things of all sorts, and write processing/models/general_shapes.npz."""

import numpy as np

from imglean.dataset.outlines import terms_of
from imglean.models import load_models
from imglean.pipeline.by_shard import StageImage
from imglean.stages.outline import OUTLINE
from processing.weights import FOLDER
from training import splits
from training.arguments import arguments


def fit_terms(files):
    """Of the outlines that are fit to cluster."""
    rows = (
        OUTLINE.measure(StageImage("", it.read_bytes()), load_models("classic")) for it in files
    )
    return terms_of(row for row in rows if not row["outline_flaw"])


if __name__ == "__main__":
    data = arguments(__doc__).data
    photos, masks = zip(*splits.outlines(data, seen=True), strict=True)
    files = [*photos, *masks[::2], *splits.mpeg7(data, seen=True)[::7]]
    files += [file for file, _, is_right in splits.pools(data, seen=True) if not is_right]
    terms = fit_terms(files).view(np.float32)
    np.savez_compressed(FOLDER / "general_shapes.npz", terms=terms.astype(np.float16))
