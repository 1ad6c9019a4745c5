"""Carry out an export, or resume or update one."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module

from cluster.engine import Engine
from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.store import Store
from imglean.dataset.keys import digest
from imglean.exports import FORMATS
from imglean.exports.card import dataset_card, write_attribution
from imglean.exports.destination import Destination
from imglean.exports.job import Format, Job
from imglean.exports.options import ID_LENGTH, Options
from imglean.exports.selection import Selection, select
from imglean.exports.splits import CopyGroups, incomplete_names, with_splits
from imglean.exports.stratification import wanted_splits
from imglean.exports.tables import check_names
from imglean.settings import Settings


def export(
    run: Store,
    target: Store,
    format_name: str,
    options: Options,
    settings: Settings,
    progress: Progress,
    open_engine: Callable[[], Engine],
    *,
    update: bool = False,
) -> int:
    """Write the chosen images with their credits and a card, and return their number."""
    format: Format = import_module(FORMATS[format_name]).FORMAT
    if options.resplit and not (options.split or format.default_split):
        raise InputError("--resplit needs the shares, as in --split 80/10/10.")
    check_names(run, options.names)
    command = digest(format_name, options)
    destination = Destination(target, _run_digests(run), command, update=update)
    groups = CopyGroups.read(run, options.min_score)
    models = cache(partial(settings.load_models, progress))
    selection = select(run, options, format, groups, progress, models, settings.seed, open_engine)
    _report_selection(selection, options, progress)
    if not len(selection.table):
        what = "kept images" + " with outlines, which `process` finds" * format.needs_outlines
        chosen = " that meet the options" * (options != Options())
        counts = "".join(f" {line}" for line in _left_out_lines(selection))
        raise ImgleanError(f"{run.location} has no {what}{chosen}.{counts}")

    if not (options.split or groups.given):
        options = options.model_copy(update={"split": format.default_split})
    table, drawn = with_splits(run, selection.table, groups, options, destination.splits, progress)
    wanted = wanted_splits(options.split) if options.split and drawn else []
    incomplete = incomplete_names(table, set(wanted))
    _report_incomplete(incomplete, progress)

    destination.begin(drawn)
    job = Job(run, destination, format, options, table, progress, models)
    format.write(job)
    write_attribution(job)
    card = dataset_card(job, format_name, settings, selection.left_out, incomplete)
    if removed := destination.finish(card):
        progress.note(f"Removed {removed:,} of the earlier export's files.")
    return len(table)


def _run_digests(run: Store) -> list[str]:
    """A run that was moved still has its first row file, and a compacted one has its place."""
    first_rows = [run.read(key) for key in list(run.list("rows"))[:1]]
    return [hashlib.sha256(data).hexdigest()[:12] for data in (run.location.encode(), *first_rows)]


def _left_out_lines(selection: Selection) -> list[str]:
    return [
        f"Left out {count:,} {'image' if count == 1 else 'images'} {reason}."
        for reason, count in selection.left_out.most_common()
    ]


def _report_selection(selection: Selection, options: Options, progress: Progress) -> None:
    if not len(selection.table):
        return
    for line in _left_out_lines(selection):
        progress.note(line)
    found = {image_id[:ID_LENGTH] for image_id in selection.table["id"].to_pylist()}
    if missing := [image_id for image_id in options.ids or () if image_id not in found]:
        progress.note(
            f"Not exported: {len(missing):,} of the ids, such as {missing[0]}. "
            "They are unknown, not kept, or outside the other options."
        )


def _report_incomplete(incomplete: dict[str | None, list[str]], progress: Progress) -> None:
    for split in sorted({split for gaps in incomplete.values() for split in gaps}):
        names = [name or "(no name)" for name, gaps in incomplete.items() if split in gaps]
        progress.note(f"Missing from {split}: {', '.join(names)}.")
    if incomplete:
        progress.note(
            "A name needs a distinct picture for each split, and splits that were given earlier "
            "stay unless you add --resplit. Number the classes by `class`, not by folder."
        )
