"""A folder for each name, with the kept images and one `metadata.jsonl` of their credits."""

from concurrent.futures import ThreadPoolExecutor

import orjson
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from imglean.paths import safe_key
from imglean.results import name_tables

_CREDITS = [
    *("id", "name", "score", "source", "page_url", "provider", "title", "caption", "creator"),
    *("author", "licence", "licence_url", "width", "height", "lat", "lon", "copy_group", "copies"),
]
# Training loaders pass over other formats without a word, so those are converted.
_WIDELY_READ = {"jpg", "png", "bmp", "webp", "tif"}


def export_imagefolder(run: Store, destination: Store, total: int, progress: Progress) -> int:
    def copy(row: Row) -> bytes:
        data, extension = run.read_range(row["shard"], row["offset"], row["length"]), row["format"]
        if extension not in _WIDELY_READ:
            from processing.images.decoding import decode, encode_png

            data, extension = encode_png(decode(data)), "png"
        file_name = f"{safe_key(row['name'])}/{row['id'][:20]}.{extension}"
        destination.write(file_name, data)
        credits = {"file_name": file_name, **{column: row[column] for column in _CREDITS}}
        return orjson.dumps(credits, option=orjson.OPT_APPEND_NEWLINE)

    lines: list[bytes] = []
    with ThreadPoolExecutor(8) as threads:
        for table in name_tables(run, [*_CREDITS, "shard", "offset", "length", "format"]):
            kept = table.filter(pc.equal(table["status"], "kept")).to_pylist()
            # Before `process`, exact copies are still marked as kept.
            unique = {row["id"]: row for row in reversed(kept)}
            for line in threads.map(copy, reversed(unique.values())):
                lines.append(line)
                progress.update("exporting", len(lines), total)
    destination.write("metadata.jsonl", b"".join(lines))
    return len(lines)
