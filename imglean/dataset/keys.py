"""A part's key is a digest of all that went into it, so finished work is found by name."""

import hashlib
import uuid

import orjson
from pydantic import BaseModel


def digest(*inputs: object) -> str:
    data = orjson.dumps(inputs, default=BaseModel.model_dump, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(data).hexdigest()[:24]


def timed_key(folder: str, nanoseconds: int) -> str:
    """A key for a new JSON file that sorts by time, and that no other writer will choose."""
    return f"{folder}/{nanoseconds:020}-{uuid.uuid4().hex[:8]}.json"
