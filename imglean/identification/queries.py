"""Decode a query, and extract its features as the index did for its own pictures."""

from dataclasses import dataclass, replace

from cluster.progress import Progress
from imglean.models.base import Models
from processing.arrays import Pixels
from processing.images.decoding import decode
from processing.images.shrinking import fitted_size, shrink
from processing.retrieval.extraction import QUERY_POINTS, features_of, instance_embedding
from processing.retrieval.features import Features
from processing.retrieval.keypoints import SIDE


@dataclass(frozen=True)
class Query:
    rgb: Pixels
    features: Features


def fetch_embedders(models: Models | None, progress: Progress) -> None:
    """Get the weights that `describe_query` needs onto this machine."""
    if models and models.patches:
        models.patches.fetch(progress)
        models.pictures.fetch(progress)


def describe_query(data: bytes, models: Models | None) -> Query:
    """With `models`, the features include an embedding. Raises `Refusal`."""
    picture = decode(data, SIDE)
    rgb, features = picture.rgb, features_of(picture, QUERY_POINTS)
    if models:
        small = shrink(rgb, fitted_size(rgb.shape[1], rgb.shape[0], models.pictures.side))
        embedding = instance_embedding(rgb, models.pictures.embed([small])[0])
        features = replace(features, embedding=embedding)
    return Query(rgb, features)
