"""A part's key is a digest of all that went into it, so finished work is found by name."""

import hashlib

import orjson
from pydantic import BaseModel


def digest(*inputs: object) -> str:
    data = orjson.dumps(inputs, default=BaseModel.model_dump, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(data).hexdigest()[:24]
