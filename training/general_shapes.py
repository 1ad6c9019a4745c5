"""Generate outlines of all sorts, and write processing/weights/general_shapes.npz.

A Gaussian mixture is fitted to the Fourier terms of real outlines, and only samples of it are
kept. Each component pools many outlines, so no real one can be read back from the file.
"""

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from processing.numeric import unit
from processing.shapes.fourier import aligned, describe
from processing.shapes.polygons import smoothed
from processing.shapes.prototypes import gaps
from processing.shapes.tracing import trace
from processing.weights import FOLDER
from training import object_sets, splits
from training.arguments import arguments

COMPONENTS, LEAST_MEMBERS, SAMPLES = 40, 10, 600


def fit_terms(files):
    """The Fourier terms of those of the files' main outlines that are fit to cluster."""
    mains = (outline for file in files for outline in trace(file.read_bytes()).outlines[:1])
    return np.array([describe(smoothed(main.points)).terms for main in mains if not main.flaw])


def real_terms(data):
    photos, masks = zip(*splits.outlines(data, seen=True), strict=True)
    files = [*photos, *masks[::2], *splits.mpeg7(data, seen=True)[::7]]
    files += [file for file, _, is_right in splits.pools(data, seen=True) if not is_right]
    files += [mask for _, mask in object_sets.saliency(data, "train")[::4]]
    return fit_terms(files)


def generated(terms, random):
    apart = gaps(terms, terms)
    labels = AgglomerativeClustering(COMPONENTS).fit_predict(apart)
    groups = [np.flatnonzero(labels == label) for label in range(COMPONENTS)]
    samples = []
    for members in groups:
        medoid = members[apart[np.ix_(members, members)].sum(axis=1).argmin()]
        pooled = np.union1d(members, np.argsort(apart[medoid])[:LEAST_MEMBERS])
        own = aligned(terms[pooled], terms[medoid])
        weights = random.normal(size=(round(SAMPLES * len(members) / len(terms)), len(own)))
        samples.append(own.mean(axis=0) + weights @ (own - own.mean(axis=0)) / len(own) ** 0.5)
    return unit(np.vstack(samples)).astype("c8")


if __name__ == "__main__":
    terms = generated(real_terms(arguments(__doc__).data), np.random.default_rng(0))
    np.savez_compressed(FOLDER / "general_shapes.npz", terms=terms.view("f4").astype(np.float16))
