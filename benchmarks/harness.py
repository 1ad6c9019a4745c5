"""What the benchmarks share: arguments, whole-process timing, and distinct copies of photos."""

import compileall
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from training.arguments import arguments

__all__ = ["IMGLEAN", "Cost", "arguments", "measure", "scratch", "with_own_bytes"]

IMGLEAN = [sys.executable, "-m", "imglean"]

# pip compiles what it installs, the peers too, but not a checkout that is installed as editable.
for package in ("imglean", "crawler", "cluster", "processing"):
    compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="imglean-benchmark-") as folder:
        Path(folder).chmod(0o755)  # nginx's workers are another user.
        yield Path(folder)


@dataclass
class Cost:
    seconds: float
    driver_megabytes: float  # Peak resident memory of the command itself,
    total_megabytes: float  # and of it with all its children.


def measure(*command, memory=False):
    """Run a command to its end. Watching memory costs a little time, so it is optional."""
    driver = total = 0
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log)
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                sizes = [one.memory_info().rss for one in (parent, *parent.children(True))]
                driver, total = max(driver, sizes[0]), max(total, sum(sizes))
            time.sleep(0.1)
        code = process.wait()
        seconds = time.perf_counter() - started
        if code:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return Cost(seconds, driver / 1e6, total / 1e6)


def with_own_bytes(jpeg, number):
    """The same picture with a comment of its own, so that nothing can skip it as a copy."""
    comment = f"{number:012}".encode()
    return jpeg[:2] + b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment + jpeg[2:]
