"""A real SeaweedFS with throwaway keys."""

import json
import secrets
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.commands import wait_until
from tests.support.servers import free_port

PROGRAM = shutil.which("weed") or shutil.which(
    Path(__file__).parents[2] / ".tools/seaweedfs/bin/weed"
)


class SeaweedFS:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self._keys = {"accessKey": secrets.token_hex(8), "secretKey": secrets.token_hex(16)}
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._port}",
            "AWS_ACCESS_KEY_ID": self._keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": self._keys["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        identity = {"name": "tests", "credentials": [self._keys], "actions": ["Admin"]}
        (config := self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = ("master.port", "volume.port", "filer.port")
        options = {name: free_port() for port in ports for name in (port, f"{port}.grpc")}
        options |= {"s3.port": self._port, "s3.port.grpc": free_port(), "s3.port.iceberg": 0}
        options |= {"ip": "127.0.0.1", "dir": self._folder, "s3.config": config}
        options |= {"master.volumeSizeLimitMB": 64, "volume.max": 50, "master.peers": "none"}
        command = [PROGRAM, "server", "-s3", *(f"-{key}={value}" for key, value in options.items())]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, cwd=self._folder, **quiet)
        try:
            wait_until(self._has_bucket, 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _has_bucket(self):
        time.sleep(0.5)
        client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id=self._keys["accessKey"],
            aws_secret_access_key=self._keys["secretKey"],
            config=Config(retries={"total_max_attempts": 1}),
        )
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="runs")
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="runs", Key="ready", Body=b"x")
