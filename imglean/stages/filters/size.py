"""Drop small images."""

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from crawler.config import Section
from imglean.pipeline.name_context import NameContext
from imglean.stages.filters.base import Filter, drop
from processing.reasons import Reason


class SizeSettings(Section):
    min_side: int = Field(default=64, ge=1)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    shorter_side = pc.min_element_wise(table["width"], table["height"])
    min_side = context.settings("filter", SizeSettings).min_side
    return drop(table, pc.less(shorter_side, min_side), Reason.TOO_SMALL)


FILTER = Filter(name="size", version=1, settings=SizeSettings, apply=_apply)
