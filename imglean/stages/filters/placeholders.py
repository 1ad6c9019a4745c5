"""Drop a host's stand-in for missing pictures."""

from collections import Counter

import numpy as np
import pyarrow as pa

from imglean.dataset.columns import numbers
from imglean.pipeline.by_name import NameContext
from imglean.stages.filters.base import Filter, drop
from imglean.stages.filters.drawings import STYLE
from processing.reasons import Reason


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    ids, sources = table["id"].to_pylist(), table["source"].to_pylist()
    repeats = Counter((i, s.split("/")[2]) for i, s in zip(ids, sources, strict=True) if "://" in s)
    stand_ins = {image for (image, _), count in repeats.items() if count >= 4}
    is_graphic = numbers(context.measured(STYLE, table["id"])["drawing"]) > 0.2
    return drop(table, np.array([i in stand_ins for i in ids]) & is_graphic, Reason.PLACEHOLDER)


FILTER = Filter(name="placeholders", version=1, inputs=[STYLE], apply=_apply)
