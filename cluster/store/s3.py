"""A store under a prefix of an S3 bucket, with the standard AWS settings."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from typing import IO, Any

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from cluster.errors import InputError, StoreError
from cluster.store.base import Bytes, Store
from cluster.store.google import GENERATION, is_google, use_generations
from cluster.store.strays import is_stray

_MULTIPART = TransferConfig(
    multipart_threshold=16 << 20, multipart_chunksize=16 << 20, use_threads=False
)
_ATTEMPTS = 10  # With boto3's backoff, about a minute: enough for a server to restart.
_BODY_ATTEMPTS = 3
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
# Objects that change under one key. Any other key is new, or is a digest of what it holds.
_REWRITTEN = (".json",)
_ADVICE = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": "the access key is not known",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "AccessDenied": "access is denied",
}


class S3Store(Store):
    def __init__(self, location: str) -> None:
        self._bucket, _, prefix = location[len("s3://") :].partition("/")
        if not self._bucket:
            raise InputError(f"{location} names no bucket. Write s3://bucket/prefix.")
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        self.location = f"s3://{self._bucket}/{self._prefix}".rstrip("/")
        self._is_google = self._honours_conditions = False
        self._deletes_in_batches = True
        self.check()

    def check(self) -> None:
        with self._explained("open", attempts=2) as client:
            reply = client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
        self._is_google = is_google(reply["ResponseMetadata"]["HTTPHeaders"])

    def check_conditional_writes(self) -> None:
        if self._honours_conditions:
            return
        address = self._address(key := f".probe-{uuid.uuid4().hex}")
        with self._explained("write to") as client:
            client.put_object(**address, Body=b"")
            try:
                conditions = {"If-None-Match": "*", "If-Match": "1"}  # Neither holds.
                ignored = [h for h in conditions if not _refuses(client, address, h, conditions[h])]
            finally:
                self._delete_one(key)
        if ignored:
            raise StoreError(
                f"{self.location} does not honour conditional writes ({' and '.join(ignored)}), so "
                "two writers could damage a run. Use a folder, AWS S3, or a recent MinIO or "
                "SeaweedFS."
            )
        self._honours_conditions = True

    def read(self, key: str) -> bytes:
        return self._get(key)

    def read_range(self, key: str, offset: int, length: int) -> bytes:
        return self._get(key, Range=f"bytes={offset}-{offset + length - 1}") if length else b""

    def write(self, key: str, data: Bytes) -> None:
        body = _joined(data)
        if len(body) >= _MULTIPART.multipart_threshold:
            self.write_file(key, io.BytesIO(body))
        elif self._fence and key.endswith(_REWRITTEN):
            self._compare_and_swap(key, body)
        else:
            self.check_fence()
            with self._explained("write to") as client:
                client.put_object(**self._address(key), Body=body)

    def write_file(self, key: str, file: IO[bytes]) -> None:
        self.check_fence()
        with self._explained("write to") as client:
            client.upload_fileobj(file, **self._address(key), Config=_MULTIPART)

    def create(self, key: str, data: Bytes) -> bool:
        body = _joined(data)
        self.check_fence()
        with self._explained("write to") as client:
            try:
                client.put_object(**self._address(key), Body=body, IfNoneMatch="*")
            except ClientError as error:
                if _code(error) not in _CONFLICTS:
                    raise
                # A retry finds the object of its own first attempt, if only the reply was lost.
                was_retried = error.response["ResponseMetadata"]["RetryAttempts"] > 0
                return bool(was_retried) and self.read(key) == body
        return True

    def list(self, folder: str = "") -> dict[str, int]:
        return dict(sorted(self._objects(folder)))

    def is_empty(self) -> bool:
        return next(self._objects(""), None) is None

    def delete(self, keys: Iterable[str]) -> None:
        remaining = iter(keys)
        while batch := [*islice(remaining, 1000)]:
            self.check_fence()
            self._deletes_in_batches = self._deletes_in_batches and self._delete_batch(batch)
            if not self._deletes_in_batches:
                with ThreadPoolExecutor(8) as threads:
                    [*threads.map(self._delete_one, batch)]

    def discard_unfinished(self) -> None:
        self.check_fence()
        with self._explained("write to") as client, suppress(ClientError):  # It needs extra rights.
            pages = client.get_paginator("list_multipart_uploads")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
                for upload in page.get("Uploads", ()):
                    client.abort_multipart_upload(
                        Bucket=self._bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                    )

    def _delete_batch(self, keys: Sequence[str]) -> bool:
        """Return False if the server lacks `DeleteObjects`, or the checksum that comes with it."""
        objects = [{"Key": self._prefix + key} for key in keys]
        with self._explained("write to") as client:
            try:
                reply = client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True}
                )
            except ClientError:  # Any other cause shows again in the single deletions.
                return False
        if errors := [error for error in reply.get("Errors", ()) if error["Code"] != "NoSuchKey"]:
            raise StoreError(f"Cannot delete from {self.location}: {errors[0]['Message']}")
        return True

    def _delete_one(self, key: str) -> None:
        with self._explained("write to") as client, suppress(client.exceptions.NoSuchKey):
            client.delete_object(**self._address(key))

    def _compare_and_swap(self, key: str, body: bytes) -> None:
        """Replace only the version that was there before the fence was checked.

        A writer that is paused after the check therefore cannot overwrite its successor.
        """
        with self._explained("write to") as client:
            for attempts_left in reversed(range(_BODY_ATTEMPTS)):
                try:
                    found = client.head_object(**self._address(key))["ResponseMetadata"]
                    version = found["HTTPHeaders"][GENERATION if self._is_google else "etag"]
                    condition = {"IfMatch": version}
                except ClientError as error:
                    if _code(error) != "404":
                        raise
                    condition = {"IfNoneMatch": "*"}
                self.check_fence()
                try:
                    client.put_object(**self._address(key), Body=body, **condition)
                    return
                except ClientError as error:
                    if _code(error) not in _CONFLICTS or not attempts_left:
                        raise

    def _objects(self, folder: str) -> Iterator[tuple[str, int]]:
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix
        with self._explained("read") as client:
            for page in client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix
            ):
                for entry in page.get("Contents", ()):
                    key = entry["Key"].removeprefix(self._prefix)
                    names = key.split("/")
                    # Consoles mark a folder with a key that ends in a slash.
                    if names[-1] and not any(map(is_stray, names)):
                        yield key, entry["Size"]

    def _get(self, key: str, **options: str) -> bytes:
        with self._explained("read") as client:
            attempts_left = _BODY_ATTEMPTS
            while True:
                try:
                    body = client.get_object(**self._address(key), **options)["Body"]
                except client.exceptions.NoSuchKey:
                    raise KeyError(key) from None
                except ClientError as error:
                    if _code(error) == "InvalidRange":
                        return b""
                    raise
                try:
                    return bytes(body.read())
                except BotoCoreError:  # boto3 retries a request, but not a body that breaks off.
                    if not (attempts_left := attempts_left - 1):
                        raise

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _explained(self, action: str, attempts: int = _ATTEMPTS) -> Iterator[Any]:
        try:
            names = sorted(name for name in os.environ if name.startswith("AWS_"))
            settings = tuple((name, os.environ[name]) for name in names)
            yield _client(settings, attempts, self._is_google)
        except (ClientError, BotoCoreError, ValueError) as error:
            cause = _ADVICE.get(_code(error)) or str(error).partition("\n")[0].rstrip(".:")
            raise StoreError(f"Cannot {action} {self.location}: {cause}.") from error


@cache
def _client(settings: tuple[tuple[str, str], ...], attempts: int, for_google: bool) -> Any:
    """Make one client for each process, which lasts until the AWS variables change."""
    retries = {"mode": "standard", "total_max_attempts": attempts}
    # Many servers refuse boto3's default checksums, and pictures and tables carry their own.
    config = Config(
        retries=retries,
        connect_timeout=5,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = boto3.Session().client("s3", config=config)
    if for_google:
        use_generations(client)
    return client


def _refuses(client: Any, address: dict[str, str], header: str, value: str) -> bool:
    """Tell whether the server refuses a write because of its condition, which does not hold."""
    try:
        client.put_object(**address, Body=b"", **{header.replace("-", ""): value})
    except ClientError as error:
        if _code(error) not in (*_CONFLICTS, "NotImplemented"):
            raise
        return _code(error) in _CONFLICTS
    return False


def _code(error: Exception) -> str:
    return str(error.response["Error"].get("Code")) if isinstance(error, ClientError) else ""


def _joined(data: Bytes) -> bytes:
    return b"".join(data) if isinstance(data, list) else bytes(data)
