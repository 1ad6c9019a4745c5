"""The method of `Run` that audits a run or a dataset."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cluster.errors import InputError
from cluster.run.lease import hold_lease
from cluster.store import open_store
from imglean.api.storage import StorageMethods
from imglean.paths import Location

if TYPE_CHECKING:
    from imglean.audit.findings import Audit
    from imglean.inputs.meanings import Names


class AuditingMethods(StorageMethods):
    def audit(
        self,
        *,
        page: Location | None = None,
        names: "Names | None" = None,
        columns: Mapping[str, str] | None = None,
    ) -> "Audit":
        """Find leaks, copies, conflicts, wrong names, outliers and broken files, and change none.

        In place of a run, the location may be any dataset that `add` takes, with the `names` and
        `columns` that it would need. `page` is the HTML file to write. By default, that is in a
        run's report, or in the working folder.
        """
        from imglean.audit.page import check_page, page_beside
        from imglean.inputs.folders import is_run

        location = self._store.location
        is_dataset = "://" not in location and not is_run(Path(location))
        if not is_dataset and (names or columns):
            raise InputError("A run is audited as it is, without --names or --column.")
        file = Path(page) if page else page_beside(Path(location)) if is_dataset else None
        if file:
            check_page(file := file.absolute())
        if not is_dataset:
            return self._audit(location, file)
        if self._cluster:
            raise InputError("To audit a dataset on a cluster, add it to a run, and audit that.")
        with TemporaryDirectory(prefix="imglean-audit-") as folder:
            scratch = copy(self)
            scratch._store = open_store(folder)
            added = scratch.add(location, names=names, columns=columns)
            of_the_run = scratch.status().remarks
            for remark in (remark for remark in added.remarks if remark not in of_the_run):
                self._progress.note(remark)
            return scratch._audit(location, file)

    def _audit(self, dataset: str, file: Path | None) -> "Audit":
        from imglean.audit.auditing import audit_rows
        from imglean.audit.measuring import is_measured, measure
        from imglean.audit.page import RUN_PAGE, render_page
        from imglean.audit.pictures import audited_rows

        store, settings, models = self._store, self._settings(), self._models()
        if not is_measured(store, models):
            with hold_lease(store), self._engine() as engine:
                measure(engine, store, models, settings.model_dump(mode="json"), self._progress)
        rows = audited_rows(store, models)
        page = str(file) if file else store.locate(RUN_PAGE)
        audit = replace(audit_rows(store, models, rows), dataset=dataset, page=page)
        html = render_page(store, audit, rows)
        if file:
            file.write_bytes(html)
        else:
            store.write(RUN_PAGE, html)
        return audit
