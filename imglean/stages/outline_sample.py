"""Choose the outlines that a name's prototypes are found among."""

from functools import partial

import numpy as np
import pyarrow as pa

from cluster.kmeans import distributed_kmeans
from imglean.dataset.columns import equals, flags, numbers, updated
from imglean.dataset.verdict import with_labels
from imglean.pipeline.by_slice import Slices
from imglean.pipeline.name_context import NameContext
from imglean.stages.user_input import LABELS
from processing.arrays import Flags, Floats, Integers
from processing.clustering.nearest import nearest
from processing.numeric import ranks_among_equals
from processing.reasons import Reason
from processing.shapes.prototype_parameters import MAX_CLUSTERED, PARAMETERS

_STRATA, _ROUNDS = 100, 10
_WIDTH = 32  # The real numbers of the lowest Fourier terms, which hold the overall shape.
_MAX_FITTED_SLICES = 256  # About a million outlines, which bounds what the workers hold.
_MAX_FOLLOWERS = 2000  # In the sample.


def outlines_to_cluster(table: pa.Table, context: NameContext) -> pa.Table:
    """The `row`, `id`, `terms`, `query`, `score` and `may_lead` of each fit outline, best first."""
    from processing.ranking.cut import as_probabilities

    judged = table.append_column("row", pa.array(np.arange(len(table))))
    judged = updated(judged, flags(judged["curated"]), score=1.0)
    # A drawing has the right shape, so it may join a cluster, but it cannot be the prototype.
    judged = judged.append_column("is_drawing", [equals(table, "reason", Reason.DRAWING.value)])
    judged = with_labels(judged, context.own(LABELS, {})).sort_by("row")
    is_kept = equals(judged, "status", "kept")
    is_wanted = flags(judged["has_outline"]) & (is_kept | flags(judged["is_drawing"]))
    found = judged.select(["row", "id", "terms", "query", "score"])
    found = found.append_column("may_lead", [is_kept]).filter(is_wanted)
    found = updated(found, score=found["score"].fill_null(0)).sort_by([("score", "descending")])
    if context.models.text:
        return found
    # The classic cut keeps doubtful images, which must not lead.
    return updated(found, score=as_probabilities(numbers(found["score"])))


def stratified_sample(slices: Slices) -> pa.Table | None:
    """The best ranked outlines of every shape that a large name has, in their true proportions.

    Its best ranked outlines overall would all show one view. So k-means, on the workers, first
    divides the trusted outlines into strata. The untrusted ones make one more stratum.
    """
    counts = slices.map(_count)
    leaders, followers = np.sum(counts, axis=0).tolist()
    if not leaders:
        return None
    loaders = [
        loader for loader, (own, _) in zip(slices.loaders(_points), counts, strict=True) if own
    ]
    strata = distributed_kmeans(
        slices.engine,
        loaders[:_MAX_FITTED_SLICES],
        _STRATA,
        values=leaders * _WIDTH,
        seed=slices.context.seed,
        max_rounds=_ROUNDS,
    )
    size = min(MAX_CLUSTERED, leaders)
    quotas = np.diff(np.cumsum([0, *strata.counts]) * size // strata.counts.sum())
    quotas = np.append(quotas, min(followers * size // leaders, _MAX_FOLLOWERS))
    shares = np.minimum(-(-4 * quotas // len(loaders)), quotas)  # More than each slice's due.
    offered = slices.map(partial(_best_in_strata, strata.centres, shares))
    sample = _within_quotas(pa.concat_tables(offered), quotas)
    return sample.sort_by([("score", "descending")])


def _leads(outlines: pa.Table) -> Flags:
    return flags(outlines["may_lead"]) & (numbers(outlines["score"]) >= PARAMETERS.trusted_score)


def _low_terms(outlines: pa.Table) -> Floats:
    rows = [np.frombuffer(terms, "<f4", _WIDTH) for terms in outlines["terms"].to_pylist()]
    return np.array(rows, np.float32).reshape(-1, _WIDTH)


def _count(table: pa.Table, context: NameContext) -> tuple[int, int]:
    leads = _leads(outlines_to_cluster(table, context))
    return int(leads.sum()), int((~leads).sum())


def _points(table: pa.Table, context: NameContext) -> Floats:
    outlines = outlines_to_cluster(table, context)
    return _low_terms(outlines.filter(_leads(outlines)))


def _best_in_strata(
    centres: Floats, quotas: Integers, table: pa.Table, context: NameContext
) -> pa.Table:
    outlines = outlines_to_cluster(table, context)
    leads = _leads(outlines)
    strata = np.where(leads, nearest(_low_terms(outlines), centres)[0], len(centres))
    # The untrusted ones go by their ids, which are random.
    priorities = np.where(leads, numbers(outlines["score"]), 0)
    outlines = outlines.append_column("stratum", [strata]).append_column("priority", [priorities])
    return _within_quotas(outlines, quotas)


def _within_quotas(outlines: pa.Table, quotas: Integers) -> pa.Table:
    order = [("stratum", "ascending"), ("priority", "descending"), ("id", "ascending")]
    outlines = outlines.sort_by(order)
    strata = outlines["stratum"].to_numpy()
    return outlines.filter(ranks_among_equals(strata) < quotas[strata])
