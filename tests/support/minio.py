"""A real MinIO with throwaway keys."""

import os
import secrets
import shutil
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import boto3

from tests.support.commands import wait_until
from tests.support.servers import free_port

PROGRAM = shutil.which("minio") or shutil.which(
    Path(__file__).parents[2] / ".tools/minio/bin/minio"
)


class Minio:
    def __init__(self, folder, host="127.0.0.1"):
        self._folder, self._address = folder, f"{host}:{free_port()}"
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self._address}",
            "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        self.start()
        self.client().create_bucket(Bucket="runs")
        return self

    def __exit__(self, *_):
        self.kill()

    def client(self):
        return boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
        )

    def new_location(self):
        return f"s3://runs/{uuid.uuid4().hex[:8]}"

    def start(self):
        environment = os.environ | {
            "MINIO_ROOT_USER": self.environment["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        command = [PROGRAM, "server", "--quiet", "--address", self._address, self._folder]
        self._process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(self._is_ready)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        with suppress(OSError), urlopen(f"http://{self._address}/minio/health/cluster"):
            return True
