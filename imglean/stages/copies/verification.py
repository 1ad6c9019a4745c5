"""Compare the thumbnails of candidate copies on the workers."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from cluster.store import Store
from cluster.store.regroup import Section, read_sections
from cluster.store.tables import read_table
from imglean.pipeline.census import Batch
from imglean.pipeline.context import RunContext
from imglean.pipeline.regrouping import View, read_view
from imglean.pipeline.stage import part_key
from imglean.stages.copies.numbers import image_numbers
from imglean.stages.thumbnail import THUMBNAIL
from processing.arrays import Integers
from processing.dedup.grouping import Pair

LABEL = "finding copies"
THUMBNAILS = "parts/copies/thumbnails"
_MIN_PAIRS, _MAX_PAIRS = 100, 2000
_TASKS_FOR_EACH_WORKER = 3  # Fewer, larger tasks make fewer requests.


@dataclass
class Verifier:
    """Compares pairs of thumbnails on the workers, round after round."""

    context: RunContext
    places: dict[int, Section] = field(default_factory=dict)  # Of the thumbnails extracted so far.
    done: int = 0

    def verify(self, pairs: list[Pair]) -> list[bool]:
        images = dict.fromkeys(image for pair in pairs for image in pair)
        self._extract([image for image in images if image not in self.places])
        places = [(self.places[first], self.places[second]) for first, second in pairs]
        shares = _TASKS_FOR_EACH_WORKER * len(self.context.engine.wait_for_workers())
        size = min(max(-(-len(pairs) // shares), _MIN_PAIRS), _MAX_PAIRS)
        starts, total = range(0, len(pairs), size), self.done + len(pairs)
        results = self.context.engine.map(
            _verify,
            ((self.context.store, places[start : start + size]) for start in starts),
            # One is held back, since another round may follow.
            on_done=lambda tasks: self.context.progress.update(
                LABEL, min(self.done + tasks * size, total - 1), total
            ),
        )
        self.done = total
        return [is_copy for result in results for is_copy in result]

    def _extract(self, images: list[int]) -> None:
        store, view = self.context.store, self.context.view(THUMBNAIL)
        wanted = np.array(images, np.uint64)
        tasks = [
            (store, view, batch, wanted, f"{THUMBNAILS}/{self.done}-{number}")
            for number, batch in enumerate(self.context.census.batches if images else [])
        ]
        for places in self.context.engine.map(_extract_thumbnails, tasks):
            self.places |= places


def _extract_thumbnails(task: tuple[Store, View, Batch, Integers, str]) -> dict[int, Section]:
    """Copy the images' thumbnails into one object, in the order in which they will be compared."""
    store, view, batch, images, key = task
    rows = read_view(store, batch, View(columns=("id", "shard"))).drop_null()
    rows = rows.filter(np.isin(image_numbers(rows["id"]), images))
    found: dict[int, bytes] = {}
    for shard in rows["shard"].unique().to_pylist():
        part = read_table(store, part_key(view.stage, view.stage_key, shard), ["id", "thumbnail"])
        part = part.filter(pc.is_in(part["id"], rows["id"])).drop_null()
        found |= dict(
            zip(image_numbers(part["id"]).tolist(), part["thumbnail"].to_pylist(), strict=True)
        )
    ordered = images[np.isin(images, np.array(list(found), np.uint64))]
    thumbnails = {image: found[image] for image in ordered.tolist()}
    if thumbnails:
        store.write(key, list(thumbnails.values()))
    ends = np.cumsum([len(data) for data in thumbnails.values()]).tolist()
    return {
        image: Section(key, end - len(data), len(data))
        for (image, data), end in zip(thumbnails.items(), ends, strict=True)
    }


def _verify(task: tuple[Store, list[tuple[Section, Section]]]) -> list[bool]:
    from processing.dedup.verification import are_copies
    from processing.images.decoding import decode

    store, pairs = task
    data = read_sections(store, {place for pair in pairs for place in pair})
    thumbnails = ((data[first], data[second]) for first, second in pairs)
    return [a == b or are_copies(decode(a).rgb, decode(b).rgb) for a, b in thumbnails]
