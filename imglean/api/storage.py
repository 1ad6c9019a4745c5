"""The methods of `Run` that add to its stored images, and check them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from cluster.engine import open_engine
from cluster.errors import DamageError, InputError, check_choice
from cluster.run.manifest import writing
from cluster.store import open_store
from crawler.keywords.names import Kind
from imglean.api.base import RunBase
from imglean.dataset.kinds import record_kinds
from imglean.paths import Location

if TYPE_CHECKING:
    from imglean.dataset.status import Status
    from imglean.inputs.meanings import Names
    from imglean.maintenance.findings import Verification


class StorageMethods(RunBase):
    def add(
        self,
        path: Location,
        *,
        curated: bool = False,
        kind: Kind = "object",
        sync: bool = False,
        names: "Names | None" = None,
        columns: Mapping[str, str] | None = None,
        each_object: bool = False,
        scale: str | None = None,
    ) -> "Status":
        """Take in a folder, an archive, a Parquet file of images, a table of paths or another run.

        Adding it again takes new and changed files, and follows moves and renames. Files that
        have gone keep their rows unless `sync` is true. The status's remarks say what changed.
        `names` is a names file, or `Name` objects, which say what the names mean. `columns` maps
        fields to a table's own headings, as in `{"name": "breed"}`. `each_object` makes a curated
        specimen of every object in a picture. `scale` says where the size of a pixel comes from,
        as in "0.05mm/px" or "square 20mm".
        """
        from cluster.run.rows import check_row_log
        from imglean.inputs.adding import add_files
        from imglean.inputs.columns import checked_columns
        from imglean.inputs.datasets import LocalFile, read_dataset
        from imglean.inputs.folders import absolute, is_run
        from imglean.inputs.meanings import given_meanings
        from imglean.inputs.merging import check_mergeable, merge_run
        from imglean.shapes.sheets import Preparation, withdraw_replaced

        check_choice("kind", kind, get_args(Kind))
        settings, columns = self._settings(may_be_new=True), checked_columns(columns)
        meanings = given_meanings(names, download_wordnet=settings.crawl.download_wordnet)
        marks: dict[str, Any] = {"curated": True} if curated or each_object else {}
        other, files, remarks = None, list[LocalFile](), list[str]()
        if "://" in str(path) or is_run(Path(path)):
            if sync or columns or kind != "object":
                raise InputError("A run is added as it is, without --sync, --column or --kind.")
            if each_object or scale is not None:
                raise InputError("--each-object and --scale apply to files, and not to a run.")
            check_mergeable(self._store, other := open_store(path))
        else:
            found = read_dataset(Path(path), columns, remarks.append)
            files = [LocalFile(file, row | marks) for file, row in found]
        max_pixels = settings.crawl.max_pixels
        prepare = Preparation(
            each_object, scale, max_pixels, self._workers, self._progress, remarks.append
        )
        with prepare.of(files) as files, writing(self._store, settings.model_dump(mode="json")):
            record_kinds(self._store, {row["name"]: kind for _, row in files if row["name"]})
            meanings.record(self._store)
            if other:
                from imglean.exports.split_log import merge_split_logs

                merge_split_logs(self._store, other)
                changes = merge_run(self._store, other, marks, self._progress)
            else:
                if each_object:
                    withdraw_replaced(self._store, files)
                source = absolute(Path(path))
                changes = add_files(self._store, source, files, max_pixels, sync, self._progress)
        try:
            check_row_log(self._store)
        except DamageError as error:  # Adding is safe all the same, since it only appends.
            remarks.append(str(error))
        status = self.status()
        return replace(status, remarks=[*remarks, *changes.remarks(), *status.remarks])

    def verify(self, *, repair: bool = False) -> "Verification":
        """Read all that the run stores, and report what is damaged or missing.

        With `repair`, pictures are taken again from their files or URLs, and the rest fail as
        `lost`. Damaged files are set aside in the run, and the report is of the repaired run.
        """
        from imglean.maintenance.checking import verify_run
        from imglean.maintenance.repairing import repair_run

        if not repair:
            return verify_run(self._store, self._progress)
        # Downloads go to a temporary folder, which the nodes of a cluster would not see.
        local_engine = partial(open_engine, self._workers)
        return repair_run(self._store, self._overrides, local_engine, self._progress)
