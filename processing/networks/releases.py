"""The published weights that the networks are built from, and where their graphs are kept."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

GRAPH_VERSION = 1  # Raise it when the same weights come to give another graph.


@dataclass(frozen=True)
class Release:
    """One revision of a repository on Hugging Face."""

    repository: str
    revision: str
    files: Mapping[str, str]  # The SHA-256 of each file that is needed.
    megabytes: int

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def fingerprint(self) -> str:
        return f"{self.name}-{self.revision[:12]}-{GRAPH_VERSION}"

    def graph_file(self, variant: str) -> Path:
        return cache_folder() / f"{self.fingerprint}-{variant}.onnx"


SIGLIP = Release(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {
        "model.safetensors": "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        "config.json": "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7",
        "tokenizer.model": "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
    },
    1505,
)
DINO = Release(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {"model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    88,
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "imglean"
