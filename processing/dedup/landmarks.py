"""The former home of `at_side`, which `processing.retrieval.keypoints` still imports from here."""

from processing.dedup.keypoints import at_side

__all__ = ["at_side"]
