"""Carry out an export."""

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.store import Store
from imglean.exports import FORMATS
from imglean.exports.card import write_attribution, write_card
from imglean.exports.job import COLUMNS, SHAPE_COLUMNS, Job
from imglean.exports.selection import Selection, selected_rows
from imglean.settings import Settings


def export(
    run: Store,
    target: Store,
    name: str,
    selection: Selection,
    settings: Settings,
    progress: Progress,
) -> int:
    if not target.is_empty():
        raise InputError(f"{target.location} is not empty. Choose a new or empty place.")
    format = FORMATS[name]
    columns = COLUMNS + SHAPE_COLUMNS * format.needs_outlines
    table = selected_rows(run, selection, columns, outlined=format.needs_outlines)
    if not len(table):
        what = "kept images" + " with outlines, which `process` finds" * format.needs_outlines
        chosen = " that meet the options" * (selection != Selection())
        raise ImgleanError(f"{run.location} has no {what}{chosen}.")
    job = Job(run, target, selection, table, progress)
    format.write(job)
    write_attribution(job)
    write_card(job, name, format, settings)  # Last, so that an export with a card is whole.
    return len(table)
