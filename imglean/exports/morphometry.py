"""The mean shape of an export's outlines, by which its formats for morphometrics pose them."""

from typing import TYPE_CHECKING

import pyarrow as pa

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops
from imglean.dataset.scales import own_columns
from imglean.exports.job import Job
from imglean.stages.specimens import keeps_sides
from processing.arrays import Points

if TYPE_CHECKING:
    from processing.specimens.superimposition import Consensus

_MAX_FITTED = 3000


def sampled_outlines(table: pa.Table) -> list[Points]:
    """The outlines of evenly spread rows, and of all if there are few."""
    rows = table.select(["outline", "width", "height"])[:: -(-len(table) // _MAX_FITTED)]
    return [outline_loops(row)[0] for row in rows.to_pylist()]


def in_reading_order(table: pa.Table) -> pa.Table:
    """The rows, with each name's cut-out specimens last, by sheet and then by number."""

    def place(row: Row) -> tuple[int, str, int]:
        number = own_columns(row).get("sheet_specimen")
        if not isinstance(number, int):
            return row["class"], "", 0
        return row["class"], row["source"].rpartition("#")[0], number

    places = list(map(place, table.select(["class", "source", "extra"]).to_pylist()))
    return table.take(sorted(range(len(places)), key=places.__getitem__))


def consensus_of(job: Job) -> "Consensus":
    """The mean of all exported names, so that their specimens can be compared."""
    from processing.specimens.superimposition import Consensus

    return Consensus.of(sampled_outlines(job.table), keep_sides=keeps_sides(job.run))


def note_missing_scales(job: Job, scaled: int) -> None:
    if 0 < scaled < len(job.table):
        job.progress.note(
            f"{len(job.table) - scaled:,} of {len(job.table):,} specimens have no scale, so their "
            "sizes are in pixels only. Add them again with --scale."
        )
