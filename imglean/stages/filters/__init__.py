"""The filters, in the order in which they run. To add one, write its module and list it here."""

import pyarrow as pa

from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.copies import COPY_GROUPS
from imglean.stages.filters import (
    drawings,
    duplicates,
    excluded,
    explicit,
    junk,
    placeholders,
    size,
    without,
)
from imglean.stages.thumbnail import THUMBNAIL
from processing.reasons import Reason

FILTERS = (
    explicit.FILTER,  # First, so that no other reason puts such a picture into the report.
    excluded.FILTER,
    size.FILTER,
    junk.FILTER,
    placeholders.FILTER,
    duplicates.FILTER,
    drawings.FILTER,
    without.FILTER,
)


def meaning_of(reason: str) -> str:
    """A sentence that explains a row's reason."""
    meanings = {known.value: known.meaning for known in Reason}
    return (
        meanings.get(reason) or " ".join(rule.reasons.get(reason, "") for rule in FILTERS).strip()
    )


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    for rule in FILTERS:
        table = rule.apply(table, context)
    return table


# One stage for all of them, so that a name's rows are stored once.
STAGE = NameStage(
    name="filter",
    version=[f"{rule.name} {rule.version}" for rule in FILTERS],
    step="filter",
    inputs=lambda models: [THUMBNAIL, *(s for rule in FILTERS for s in rule.inputs_with(models))],
    uses=lambda models: [model for rule in FILTERS for model in rule.models_in(models)],
    settings={"filter": [rule.settings for rule in FILTERS if rule.settings]},
    apply=_apply,
    copies=COPY_GROUPS,
)
