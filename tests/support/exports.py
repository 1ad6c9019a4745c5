import csv
import json
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
from PIL import Image

from cluster.store import open_store
from imglean import Progress, Run
from tests.support import silhouettes
from tests.support.pictures import encoded


class Notes(Progress, list):
    def note(self, message):
        self.append(message)

    def __bool__(self):
        return True


def specimen_run(folder, names):
    """A processed run of eight silhouettes for each name."""
    lines = []
    for number in range(8 * len(names)):
        family, member = divmod(number, 8)
        image = Image.fromarray(silhouettes.mask(family, member, side=100 + 10 * member))
        (folder / str(number)).write_bytes(encoded(image, ["PNG", "JPEG", "GIF"][member % 3]))
        credit = {"author": "=Demo account", "licence": "CC BY 4.0"} if member == 0 else {}
        lines.append({"path": str(number), "name": names[family], "weight": member, **credit})
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run = Run(folder / "run", {"models": "classic"}, workers=1)
    run.add(folder / "list.jsonl", curated=True)
    run.process()
    return run


def attribution(folder):
    with (folder / "attribution.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    """Every file, hidden ones too, and None for each folder."""
    paths = Path(folder).rglob("*")
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in paths
    }


@contextmanager
def interrupted(location, writes):
    """The block must be stopped by a Ctrl-C, which comes after so many writes to `location`."""
    target, calls = open_store(location), count()

    def failing(method):
        def write(store, *arguments):
            if store == target and next(calls) >= writes:
                raise KeyboardInterrupt
            return method(store, *arguments)

        return write

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for name in ("write", "write_file", "create"):
            patch.setattr(type(target), name, failing(getattr(type(target), name)))
        yield
