"""The mean shape of an export's outlines, by which its formats for morphometrics pose them."""

from typing import TYPE_CHECKING

import pyarrow as pa

from imglean.dataset.outlines import outline_loops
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
