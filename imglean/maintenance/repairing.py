"""The order of a repair. Each step leaves the run no worse, so a killed repair can be rerun."""

from collections.abc import Callable, Mapping
from typing import Any

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.lease import hold_lease
from cluster.run.manifest import last_row_number, read_settings, write_manifest
from cluster.store import Store
from imglean.maintenance.checking import (
    PLACE,
    check_manifest,
    check_records,
    check_shards,
    read_row_log,
    verify_run,
)
from imglean.maintenance.findings import Verification
from imglean.maintenance.pictures import PictureRepair
from imglean.maintenance.purging import finish_removal
from imglean.maintenance.records import Quarantine, repair_manifest, repair_records, repair_row_log
from imglean.maintenance.sources import open_sources
from imglean.settings import resolve


def repair_run(
    store: Store,
    overrides: Mapping[str, Any],
    open_engine: Callable[[], Engine],
    progress: Progress,
) -> Verification:
    """Repair a run, and then verify it. `overrides` apply to the downloads, and are not stored."""
    check_manifest(store)  # Refuses a location that is no run, before a lease is put there.
    quarantine, remarks = Quarantine(store), []
    with hold_lease(store):
        if repaired := check_manifest(store):
            remarks.append(repair_manifest(store, quarantine))
        settings = resolve(read_settings(store), overrides).crawl

        # The results may hold the last copy of some rows, so the log comes before them.
        row_damage, row_remarks = repair_row_log(store, quarantine)
        record_damage = check_records(store, progress)
        remarks += row_remarks + repair_records(store, record_damage, quarantine)

        if finish_removal(store):  # Before any picture is taken again.
            remarks.append("An interrupted removal was finished.")

        log = read_row_log(store, [*PLACE, "name", "source", "order", "reason"])
        _, shard_damage = check_shards(store, log.table, progress)
        pictures = PictureRepair(store, shard_damage, settings)
        if shard_damage or pictures.wanted:
            write_manifest(store, read_settings(store), last_row_number(store))  # As format 2.
            with open_sources(store, pictures.wanted, settings, open_engine, progress) as read:
                pictures.run(read, quarantine)
        repaired += row_damage + record_damage + shard_damage
        found = verify_run(store, progress)
    if quarantine.is_used:
        remarks.append(f"The damaged files are kept in {store.locate(quarantine.folder)}.")
    if repaired or pictures.recovered:
        remarks.append("Run `imglean process` before you export, to bring the results up to date.")
    found.repaired, found.recovered, found.remarks = repaired, len(pictures.recovered), remarks
    return found
