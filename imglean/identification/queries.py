"""Decode a query, and extract its features as the index did for its own pictures."""

from dataclasses import dataclass, replace

from imglean.models.base import InstanceEmbedder
from processing.arrays import Pixels
from processing.images.decoding import decode
from processing.retrieval.extraction import QUERY_POINTS, features_of
from processing.retrieval.features import Features
from processing.retrieval.keypoints import SIDE


@dataclass(frozen=True)
class Query:
    rgb: Pixels
    features: Features


def describe_query(data: bytes, embedder: InstanceEmbedder | None) -> Query:
    """Raises `Refusal`."""
    picture = decode(data, SIDE)
    features = features_of(picture, QUERY_POINTS)
    if embedder:
        features = replace(features, embedding=embedder.embed(picture.rgb))
    return Query(picture.rgb, features)
