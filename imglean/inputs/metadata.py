"""The tables that describe a dataset's files: Hugging Face's metadata, and an export's credits."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from cluster.run.rows import Row
from imglean.inputs.catalogues import (
    PATHS,
    NoSourceColumnError,
    Remark,
    catalogue_entries,
    merge_repeat,
)
from imglean.inputs.columns import ColumnMap, as_json
from imglean.inputs.tables import read_records

Parts = tuple[str, ...]  # A path within the dataset.

_ATTRIBUTION = "attribution.csv"
_ESCAPED_FORMULA = re.compile(r"^'(?=[ \n]*[-=+@\t\r])")
_COPY_CREDIT = ("source", "page_url", "author", "licence", "licence_url")


@dataclass
class Metadata:
    by_path: dict[str, Row] = field(default_factory=dict)
    by_stem: dict[str, Row] = field(default_factory=dict)  # An export's credits have no extension.

    @classmethod
    def read(
        cls, tables: Mapping[Parts, Path], columns: Mapping[str, str], remark: Remark
    ) -> "Metadata":
        """`tables` gives the file that holds each table, by the table's path in the dataset."""
        metadata = cls()
        for parts, file in tables.items():
            folder = "/".join(parts[:-1])
            if parts[-1].lower() == _ATTRIBUTION:
                metadata._read_credits(folder, file)
                continue
            try:
                for _, row in catalogue_entries(file, PATHS, columns, lambda _: None):
                    first = metadata.by_path.setdefault(_joined(folder, row.pop("source")), row)
                    if first is not row:
                        merge_repeat(first, row)
            except NoSourceColumnError:
                remark(f"{'/'.join(parts)} was passed over, since it has no column `file_name`.")
        return metadata

    def row_of(self, parts: Parts) -> Row:
        """Return what the tables say of a file, which may be nothing."""
        path = "/".join(parts)
        credits, row = self.by_stem.get(path.rpartition(".")[0], {}), self.by_path.get(path, {})
        if "extra" in credits and "extra" in row:
            row = row | {
                "extra": as_json(orjson.loads(credits["extra"]) | orjson.loads(row["extra"]))
            }
        return credits | row

    def is_mask(self, parts: Parts) -> bool:
        """Tell whether a file is one of an export's masks, which are no pictures of their own."""
        return bool(self.by_stem) and "masks" in parts[:-2] and not self.row_of(parts)

    def _read_credits(self, folder: str, file: Path) -> None:
        records: dict[str, tuple[str, Row]] = {}
        for place, written in read_records(file, {"iscopy"}):
            if not {"file", "is_copy", "licence_url"} <= written.keys():
                return  # Another program's file of this name.
            record = {key: _ESCAPED_FORMULA.sub("", value) for key, value in written.items()}
            stem = _joined(folder, record.pop("file"))
            _, first = records.setdefault(stem, (place, record | {"copy_group": "", "copies": []}))
            if record["is_copy"] == "True":
                first["copies"].append({key: record.get(key) or None for key in _COPY_CREDIT})
        mapping = ColumnMap((), {})
        self.by_stem |= {stem: mapping.row(row, place) for stem, (place, row) in records.items()}


def _joined(folder: str, written: str) -> str:
    return posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))
