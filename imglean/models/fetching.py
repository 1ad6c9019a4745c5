"""Get published weights onto this machine, and build the networks' graphs from them."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cluster.errors import ImgleanError
from cluster.progress import Progress
from cluster.store import open_store
from processing.networks.releases import Release

FOLDER_VARIABLE = "IMGLEAN_WEIGHTS"  # Names a folder with a subfolder for each release.
_WAY_OUT = (
    "Nothing in the run is lost. Try again, or use --models classic, which needs no download."
)


def local_folder(release: Release) -> Path | None:
    """Where the release's files are on this machine, if they are."""
    if named := os.environ.get(FOLDER_VARIABLE):
        folder = Path(named).expanduser() / release.name
    else:
        cached = _hub().try_to_load_from_cache(
            release.repository, next(iter(release.files)), revision=release.revision
        )
        if not isinstance(cached, str):
            return None
        folder = Path(cached).parent
    return folder if all((folder / file).is_file() for file in release.files) else None


def fetch_release(release: Release, progress: Progress) -> Path:
    """The folder of the release's files, which are downloaded unless they are there."""
    if folder := local_folder(release):
        return folder
    if named := os.environ.get(FOLDER_VARIABLE):
        raise ImgleanError(
            f"{FOLDER_VARIABLE} is set, but {Path(named, release.name)} does not hold "
            f"{' and '.join(release.files)} of {release.repository}. {_WAY_OUT}"
        )
    progress.note(
        f"Downloading {release.repository} from Hugging Face. It has {release.megabytes:,} MB, "
        "and is downloaded only once."
    )
    try:
        for file in release.files:
            path = _hub().hf_hub_download(
                release.repository,
                file,
                revision=release.revision,
                tqdm_class=_progress_bar(progress),
            )
    except Exception as error:  # Its HTTP client's errors share no base class with its own.
        raise _download_error(release.repository, error) from error
    return Path(path).parent


def fetch_snapshot(repository: str, revision: str | None, progress: Progress) -> Path:
    """The folder of a user's chosen repository. One that is in the cache is not updated."""
    wanted = {
        "revision": revision,
        "allow_patterns": ["*.json", "*.safetensors", "*.model", "*.txt"],
    }
    with suppress(OSError):
        folder = Path(_hub().snapshot_download(repository, local_files_only=True, **wanted))
        if any(folder.glob("*.safetensors")) and (folder / "preprocessor_config.json").is_file():
            return folder
    try:
        megabytes = (
            sum(f.file_size for f in _hub().snapshot_download(repository, dry_run=True, **wanted))
            / 1e6
        )
        progress.note(f"Downloading {repository} from Hugging Face. It has {megabytes:,.0f} MB.")
        return Path(_hub().snapshot_download(repository, **wanted))
    except Exception as error:  # Its HTTP client's errors share no base class with its own.
        raise _download_error(repository, error) from error


def _download_error(repository: str, error: Exception) -> ImgleanError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return ImgleanError(f"Cannot get {repository}: {cause}. {_WAY_OUT}")


def check_files(release: Release, folder: Path) -> None:
    """Raise `ImgleanError` unless the files are the published ones."""
    for name, checksum in release.files.items():
        if _sha256(folder / name) != checksum:
            raise ImgleanError(
                f"{folder / name} is damaged, or is not that of {release.repository} at revision "
                f"{release.revision}. Delete or replace it. {_WAY_OUT}"
            )


def build_graph(
    release: Release, variant: str, build: Callable[[Path], bytes], progress: Progress
) -> None:
    """Put one of the release's graphs into the cache, unless it is there."""
    if (file := release.graph_file(variant)).is_file():
        return
    check_files(release, folder := fetch_release(release, progress))
    open_store(file.parent).write(file.name, build(folder))


@cache
def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hub() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    return huggingface_hub


def _progress_bar(progress: Progress) -> type:
    """A tqdm that prints nothing, and reports megabytes to `progress`."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(
                total=options.get("total"), initial=options.get("initial", 0), disable=True
            )

        def update(self, n: float = 1) -> None:
            self.n += n
            progress.update("downloading (MB)", int(self.n / 1e6), int((self.total or 0) / 1e6))

    return Bar
