"""What the review page reads of a run as a whole: its names, its writer and its version."""

from dataclasses import replace

import pyarrow.compute as pc

from cluster.errors import ImgleanError, StoreError
from cluster.run.lease import dead_leases
from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.corrections import correction_files
from imglean.dataset.keys import digest
from imglean.dataset.labels import Labels, Picture
from imglean.dataset.results import name_summaries, name_tables
from imglean.dataset.status import awaits_ranking, status_from
from imglean.dataset.summaries import ResultIndex
from imglean.report.overview import STATE
from imglean.review.snapshot import Scope

_MAX_DRAWN = 500  # With more names, their shapes would slow the first screen.


def listed_names(store: Store) -> list[Row]:
    """Describe each name. `kept` counts exact copies once, as an export does."""
    summaries = name_summaries(store)
    unprocessed = {name for name, summary in summaries.items() if not summary.parts}
    for table in name_tables(store, [], unprocessed) if unprocessed else ():
        name, kept = table["name"][0].as_py(), table.filter(pc.field("status") == "kept")
        summaries[name] = replace(summaries[name], kept=pc.count_distinct(kept["id"]).as_py())
    return [
        {
            "name": status.name,
            "kept": status.kept,
            "found": status.found,
            "attention": status.attention,
            "is_unprocessed": awaits_ranking(summary),
            "shape": next(iter(summary.drawings), None) if len(summaries) <= _MAX_DRAWN else None,
        }
        for status in status_from(store, summaries).names
        if (summary := summaries.get(status.name))
    ]


def kept_pictures(store: Store) -> dict[Picture, bool]:
    """Tell for each stored picture whether it is kept."""
    verdicts: dict[Picture, bool] = {}
    for table in name_tables(store, []):
        name, columns = table["name"][0].as_py(), table.select(["id", "status"]).to_pydict()
        for image, status in zip(columns["id"], columns["status"], strict=True):
            if image:  # The kept rows come first, so an exact copy changes nothing.
                verdicts.setdefault((name, image), status == "kept")
    return verdicts


def writer(store: Store) -> str | None:
    """Say who is writing the run, if anyone is."""
    try:
        dead_leases(store)
    except StoreError:
        raise
    except ImgleanError as error:
        return str(error)
    return None


def change_token(store: Store) -> str:
    """Give a digest that changes with the run's rows or results, and is cheap enough to poll."""
    return digest(store.list("rows"), store.read_json(STATE))


def corrections_token(store: Store) -> int:
    return max(correction_files(store).values(), default=0) // 1000


def results_version(store: Store, scope: Scope, labels: Labels) -> str:
    """Give a digest of all that a snapshot of these names is read from."""
    moves = [(*picture, to) for picture, to in labels.moves.items() if scope is None or to in scope]
    read = scope and {*scope, *(origin for origin, _, _ in moves)}
    summaries = ResultIndex.read(store).names
    parts = [summary.all_parts for summary in summaries if read is None or summary.name in read]
    names = None if scope is None else sorted(map(repr, scope))
    return digest(names, parts, moves, store.list("rows"))
