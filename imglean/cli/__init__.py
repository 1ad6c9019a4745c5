"""The command line. Exit 0: done; 1: failed, or nothing was obtained; 2: wrong call or input."""

import gc
import signal
import sys
from importlib import import_module

from cluster.errors import ImgleanError, InputError
from imglean.cli.app import app

__all__ = ["app", "main"]

# Each module adds its commands to `app`, and imports the product only when one of them runs.
for _topic in (
    "crawl",
    "storage",
    "change",
    "process",
    "audit",
    "search",
    "export",
    "identify",
    "shape",
):
    import_module(f"imglean.cli.{_topic}_commands")


def main() -> None:
    gc.set_threshold(20_000)  # At the default, the collector takes a tenth of the start-up.
    # A scheduler's polite kill saves the finished downloads, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="imglean")
    except ImgleanError as error:
        from imglean.cli.terminal import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # The exit would otherwise look through every object.
