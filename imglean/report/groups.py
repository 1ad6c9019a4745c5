"""The comparison of a study's groups, for the report's front page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cluster.run.manifest import read_settings
from cluster.store import Store
from imglean.dataset.columns import equals, flags
from imglean.dataset.outlines import outline_loops
from imglean.dataset.results import name_tables
from imglean.dataset.summaries import ResultIndex
from imglean.report.figures import svg_path
from imglean.stages.specimens import STAGE, keeps_sides
from processing.arrays import Floats, Points

if TYPE_CHECKING:
    from processing.specimens.groups import Comparison

_MAX_GROUPS, _MAX_SPECIMENS = 200, 4000
_COLUMNS = ["has_outline", "outline", "width", "height"]


@dataclass(frozen=True)
class GroupFigures:
    names: list[str]
    means: list[str]  # An SVG path of each group's mean shape, in a square of 2000.
    comparison: "Comparison"
    is_sample: bool  # Whether large groups were thinned.
    keeps_sides: bool


def compared_groups(store: Store, index: ResultIndex) -> GroupFigures | None:
    """Compare the names' curated specimens. None unless two or more names have enough of them."""
    # The stage writes a part of its own only for a name that has curated rows.
    own = f"parts/{STAGE.name}/"
    names = {s.name for s in index.names if s.name and s.parts.get(STAGE.name, "").startswith(own)}
    if not 1 < len(names) <= _MAX_GROUPS:
        return None
    from processing.specimens.groups import MIN_GROUP, compare_groups
    from processing.specimens.superimposition import Consensus

    outlines, is_sample = dict[str, list[Points]](), False
    for table in name_tables(store, _COLUMNS, names):
        is_used = flags(table["curated"]) & flags(table["has_outline"])
        rows = table.filter(is_used & equals(table, "status", "kept")).sort_by("id")
        if len(rows) >= MIN_GROUP:
            used = rows.slice(0, _MAX_SPECIMENS // len(names)).to_pylist()
            outlines[used[0]["name"]] = [outline_loops(row)[0] for row in used]
            is_sample |= len(used) < len(rows)
    if len(outlines) < 2:
        return None
    everything = [outline for group in outlines.values() for outline in group]
    consensus = Consensus.of(everything, keep_sides=keeps_sides(store))
    terms = np.array([consensus.posed(outline).shape.terms for outline in everything])
    groups = np.repeat(np.arange(len(outlines)), [len(group) for group in outlines.values()])
    comparison = compare_groups(terms.view(float), groups, read_settings(store).get("seed", 0))
    means = [terms[groups == group].mean(axis=0) for group in range(len(outlines))]
    # They are drawn the way up that the first specimen lies.
    angle = consensus.posed(everything[0]).shape.angle
    paths = _paths([mean * np.exp(1j * angle) for mean in means])
    return GroupFigures(list(outlines), paths, comparison, is_sample, consensus.keep_sides)


def _paths(means: list[Floats]) -> list[str]:
    from processing.shapes.fourier import drawn

    loops = np.array([drawn(mean, 160) for mean in means])
    low, high = loops.min(axis=(0, 1)), loops.max(axis=(0, 1))
    return [
        svg_path((loop - (low + high) / 2) * 1900 / (high - low).max() + 1000) for loop in loops
    ]
