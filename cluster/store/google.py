"""Conditional writes on Google Cloud Storage, whose S3 interface has its own header for them.

It compares generation numbers in place of ETags, and refuses a request that has both `x-goog-` and
`x-amz-` headers. So the headers are renamed before the request is signed.
"""

from collections.abc import Mapping
from typing import Any

from botocore.auth import AUTH_TYPE_MAPS, S3SigV4Auth

GENERATION = "x-goog-generation"

_SIGNER = "imglean-google-s3v4"
_CONDITION = "x-goog-if-generation-match"


def is_google(reply_headers: Mapping[str, str]) -> bool:
    return "x-guploader-uploadid" in reply_headers


def use_generations(client: Any) -> None:
    """Make a client's `IfMatch` take a generation, and its `IfNoneMatch="*"` work."""
    AUTH_TYPE_MAPS[_SIGNER] = _Signer
    client.meta.events.register_first("choose-signer.s3.PutObject", lambda **_: _SIGNER)


class _Signer(S3SigV4Auth):  # type: ignore[misc]
    def _modify_request_before_signing(self, request: Any) -> None:
        super()._modify_request_before_signing(request)
        headers = request.headers
        names = {name.lower() for name in headers}
        if names.isdisjoint({"if-match", "if-none-match"}):
            return
        headers[_CONDITION] = headers["if-match"] or "0"
        del headers["if-match"], headers["if-none-match"]
        for name in sorted(name for name in names if name.startswith("x-amz-")):
            headers[name.replace("x-amz-", "x-goog-", 1)] = headers[name]
            del headers[name]
