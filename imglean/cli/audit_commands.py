"""The command that audits a dataset or a run."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cluster.errors import InputError
from imglean.cli.app import app
from imglean.cli.options import (
    Columns,
    Common,
    Models,
    NamesFile,
    column_headings,
    with_option_groups,
)
from imglean.cli.terminal import TerminalProgress, print_json_lines, say

if TYPE_CHECKING:
    from imglean.audit.findings import Audit

_CONFUSIONS = 3


@app.command()
@with_option_groups
def audit(
    path: Annotated[str, Argument(metavar="PATH|RUN", help="A run, or anything that add takes.")],
    common: Common,
    page: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write the page of pictures.")
    ] = None,
    models: Models = None,
    names: NamesFile = None,
    columns: Columns = None,
) -> None:
    """Find leaks between splits, copies, wrong names and broken files. Nothing is changed."""
    from imglean.api.auditing import audit_dataset
    from imglean.inputs.folders import is_run

    with TerminalProgress() as progress:
        if "://" in path or is_run(Path(path)):
            if names or columns:
                raise InputError("A run is audited as it is, without --names or --column.")
            result = common.open(path, progress, {"models": models}).audit(page=page)
        elif common.cluster:
            raise InputError("To audit a dataset on a cluster, add it to a run, and audit that.")
        else:
            result = audit_dataset(
                path,
                common.settings({"models": models}),
                page=page,
                names=names,
                columns=column_headings(columns),
                workers=common.workers,
                progress=progress,
            )
    if common.json:
        print_json_lines(result.findings)
        progress.note(f"Page: {result.page}")
    else:
        _print_summary(result)


def _print_summary(result: "Audit") -> None:
    from imglean.audit.findings import KINDS

    say(result.scope)
    width = len(f"{max(result.counts.values()):,}")
    for kind, count in result.counts.items():
        say(f"{kind:10}  {count:{width},}  {KINDS[kind]}")
    swaps = Counter(
        (wrong.names[0], wrong.suggested_name) for wrong in result.of_kind("wrong_name")
    )
    for (name, suggested), count in swaps.most_common(_CONFUSIONS):
        if count > 1:
            say(f"{count:,} pictures under {name} probably belong under {suggested}.")
    for remark in result.remarks:
        say(remark)
    say(f"Page: {result.page}")
