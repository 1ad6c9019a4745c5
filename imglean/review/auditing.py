"""An audit's findings as views, with the pictures of each finding side by side."""

from collections import defaultdict

import numpy as np

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store import Store
from imglean.audit.findings import Audit, Finding
from imglean.models.base import Models
from imglean.review.listing import Listing
from imglean.review.snapshot import Snapshot

AUDIT_VIEWS = {
    "audit leak": "Leaks",
    "audit conflict": "Conflicts",
    "audit copy": "Copies",
    "audit wrong_name": "Wrong names",
    "audit outlier": "Outliers",
}


def run_audit(store: Store, models: Models) -> Audit:
    from imglean.audit.auditing import audit_rows
    from imglean.audit.measuring import is_measured
    from imglean.audit.pictures import audited_rows

    if not is_measured(store, models):
        raise InputError("An audit needs every picture to be processed. Press R first.")
    return audit_rows(store, models, audited_rows(store, models))


def audit_listing(audit: Audit, view: str, snapshot: Snapshot) -> Listing:
    """List one kind of finding. Wrong names and outliers that share a heading form one group."""
    groups: dict[tuple[str, int], list[tuple[int, str | None]]] = defaultdict(list)
    findings = audit.of_kind(view.removeprefix("audit "))
    files = [file for found in findings for file in zip(found.names, found.sources, strict=True)]
    rows = iter(snapshot.find_sources(files))
    for number, finding in enumerate(findings):
        key = _heading(finding), 0 if finding.kind in ("wrong_name", "outlier") else number
        for _ in finding.sources:
            if (row := next(rows)) is not None:
                groups[key].append((row, finding.suggested_name))
    members = [member for group in groups.values() for member in group]
    headings: list[Row] = [{"title": key[0], "count": len(group)} for key, group in groups.items()]
    order = np.array([row for row, _ in members], np.int64)
    return Listing(snapshot, order, headings, {row: name for row, name in members if name})


def _heading(finding: Finding) -> str:
    names, splits = (
        " and ".join(f"“{value}”" for value in dict.fromkeys(values) if value)
        for values in (finding.names, finding.splits)
    )
    return {
        "leak": f"In {splits}. Keep the first.",
        "conflict": f"One picture under {names}",
        "copy": "Copies. The first is the best.",
        "wrong_name": f"Filed as {names}, but probably “{finding.suggested_name}”",
        "outlier": f"Unlike the rest of {names or 'the pictures'}",
    }[finding.kind]
