"""The command line that the training scripts and the benchmarks share."""

import argparse
from pathlib import Path


def arguments(description, parts=(), **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of evaluation sets")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name, options in extra.items():
        parser.add_argument(f"--{name}", **options)
    return parser.parse_args()
