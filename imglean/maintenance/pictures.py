"""Repair damaged shards, and try again for the pictures that earlier repairs could not get."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.rows import CANDIDATE, Row, current_rows, row_log, tombstone
from cluster.run.shards import (
    FILE_SHARDS,
    WEB_SHARDS,
    Shard,
    StoredImage,
    intact_image,
    rewrite_shard,
)
from cluster.store import Store
from crawler.config import CrawlSettings
from imglean.maintenance.checking import PLACE, shard_reader
from imglean.maintenance.findings import Damage
from imglean.maintenance.records import Quarantine
from imglean.maintenance.sources import Reader
from processing.images.intake import Arrival, admit, admit_resized
from processing.reasons import Reason, Refusal


class PictureRepair:
    """Puts each picture back at its old offset if it can, so that rows and results stay valid.

    A picture that comes back at another size gets a new row, and one that does not a `lost` row.
    """

    def __init__(self, store: Store, damage: Sequence[Damage], settings: CrawlSettings) -> None:
        self._store, self._settings = store, settings
        self._log = row_log(store)
        self._damage = damage
        self.recovered: set[str] = set()

        keys = pa.array([found.key for found in damage], pa.string())
        suspects = {
            source
            for table in self._log.tables(["source", "shard", "reason"])
            for source in table["source"]
            .filter(pc.or_(pc.is_in(table["shard"], keys), _is_lost(table)))
            .to_pylist()
        }
        sources = pa.array(suspects, pa.string())
        tables = [table.filter(pc.is_in(table["source"], sources)) for table in self._log.tables()]
        history = pa.concat_tables(tables).to_pylist() if tables else []
        current = current_rows(pa.concat_tables(tables)).to_pylist() if tables else []

        self._stored: dict[str, dict[str, Row]] = defaultdict(dict)  # By shard, then by id.
        self._last_stored: dict[str, Row] = {}  # By source.
        for row in history:
            if row["id"]:
                self._last_stored[row["source"]] = row
            if row["offset"]:
                self._stored[row["shard"]][row["id"]] = row
        broken = {(found.key, image_id) for found in damage for image_id in found.images}
        self._broken: dict[str, list[Row]] = defaultdict(list)  # Current rows, by shard.
        for row in current:
            if (row["shard"], row["id"]) in broken:
                self._broken[row["shard"]].append(row)
        self._lost = [
            row
            for row in current
            if row["reason"] == Reason.LOST and row["source"] in self._last_stored
        ]

    @property
    def wanted(self) -> list[Row]:
        """The rows whose sources must be read."""
        return [*(row for rows in self._broken.values() for row in rows), *self._lost]

    def run(self, read_source: Reader, quarantine: Quarantine) -> None:
        for found in self._damage:
            self._repair_shard(found.key, read_source, quarantine)
        shard, rows = Shard(self._folder_for(self._lost)), list[Row]()
        for row in self._lost:
            stored = self._last_stored[row["source"]]
            try:
                image = self._taken_again(stored, [row], read_source)
            except Refusal:
                continue
            rows.append(row | shard.add(image) | {"reason": None, "stamp": stored["stamp"]})
            if shard.is_full:
                self._commit(shard, rows)
                shard, rows = Shard(self._folder_for(self._lost)), []
        self._commit(shard, rows)

    def _repair_shard(self, key: str, read_source: Reader, quarantine: Quarantine) -> None:
        read, users = shard_reader(self._store, key), defaultdict(list)
        for row in self._broken[key]:
            users[row["id"]].append(row)
        images, shard, rows = [], Shard(self._folder_for(self._broken[key])), list[Row]()
        for image_id, stored in self._stored[key].items():
            data = intact_image(self._store, {column: stored[column] for column in PLACE}, read)
            if data is None and users[image_id]:
                try:
                    image = self._taken_again(stored, users[image_id], read_source)
                except Refusal as refusal:
                    rows += [_lost_row(row, refusal) for row in users[image_id]]
                    continue
                if (len(image.data), image.extension) == (stored["length"], stored["format"]):
                    data = image.data
                else:
                    for row in users[image_id]:
                        rows += tombstone(row), row | shard.add(image)
            if data is not None:
                images.append(StoredImage(image_id, stored["offset"], data, stored["format"]))
        quarantine.keep(key)
        self._commit(shard, rows)  # First, so that no current row ever names a hole.
        rewrite_shard(self._store, key, images)

    def _taken_again(self, stored: Row, rows: list[Row], read_source: Reader) -> Arrival:
        """Get the picture of `stored` from the source of any of `rows`. Raises `Refusal`."""
        refusal = Refusal(Reason.LOST)
        for row in rows:
            try:
                data = read_source(row)
                if hashlib.sha256(data).hexdigest() != stored["id"]:
                    raise Refusal(Reason.LOST, "it now holds a changed picture")
                image = self._as_stored(stored, data)
            except Refusal as error:
                refusal = error
            else:
                self.recovered.add(image.id)
                return image
        raise refusal

    def _as_stored(self, stored: Row, data: bytes) -> Arrival:
        settings = self._settings
        max_pixels = max(settings.max_pixels, stored["width"] * stored["height"])
        if settings.resize and len(data) != stored["length"]:
            return admit_resized(data, max_pixels, settings.resize, settings.jpeg_quality)
        return admit(data, max_pixels)

    def _commit(self, shard: Shard, rows: list[Row]) -> None:
        if shard.size:
            shard.write(self._store)
        self._log.append(rows)

    @staticmethod
    def _folder_for(rows: list[Row]) -> str:
        return FILE_SHARDS if all(row["provider"] == "file" for row in rows) else WEB_SHARDS


def _lost_row(row: Row, refusal: Refusal) -> Row:
    """A file's row has no stamp, so that the next `add` reads the file again."""
    return {column: row[column] for column in CANDIDATE.names} | {
        "reason": Reason.LOST.value,
        "detail": f"Its source was tried again: {refusal}",
        "stamp": None if row["provider"] == "file" else row["stamp"],
    }


def _is_lost(table: pa.Table) -> pa.ChunkedArray:
    return pc.equal(table["reason"], Reason.LOST.value).fill_null(False)
