"""Audit a run, or a dataset that is in no run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from cluster.progress import Progress
from cluster.run.lease import hold_lease
from imglean.api.storage import StorageMethods
from imglean.paths import Location

if TYPE_CHECKING:
    from imglean.audit.findings import Audit
    from imglean.inputs.meanings import Names


class AuditingMethods(StorageMethods):
    def audit(self, *, page: Location | None = None) -> "Audit":
        """Find leaks, copies, conflicts, wrong names, outliers and broken files. No row changes.

        `page` is the HTML file to write, in place of `audit.html` in the run's report.
        """
        from imglean.audit.page import checked_page

        return self._audit(self._store.location, checked_page(page) if page else None)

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


def audit_dataset(
    path: Location,
    settings: Mapping[str, Any] | None = None,
    *,
    page: Location | None = None,
    names: "Names | None" = None,
    columns: Mapping[str, str] | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> "Audit":
    """Audit any dataset that `Run.add` takes, in a temporary run, and change none of its files.

    `names` and `columns` are as for `add`. `page` is the HTML file to write, in place of
    `<dataset>-audit.html` in the working folder.
    """
    from imglean.audit.page import checked_page, default_page
    from imglean.inputs.folders import absolute, as_text

    file, progress = checked_page(page or default_page(Path(path))), progress or Progress()
    with TemporaryDirectory(prefix="imglean-audit-") as folder:
        run = AuditingMethods(folder, settings, workers=workers, progress=progress)
        added, of_the_run = run.add(path, names=names, columns=columns), run.status().remarks
        for remark in added.remarks:
            if remark not in of_the_run:
                progress.note(remark)
        return run._audit(as_text(str(absolute(Path(path)))), file)
