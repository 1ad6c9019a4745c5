"""What every export carries: each image's attribution, and a card that says how it was made."""

import re
from collections import Counter
from datetime import date
from importlib.metadata import version

from cluster.run.rows import Row
from imglean.dataset.results import name_summaries
from imglean.dataset.schema import COPY_CREDIT
from imglean.dataset.steps import STEPS
from imglean.exports.job import Job, within
from imglean.exports.spreadsheets import csv_writer
from imglean.report.templating import render
from imglean.settings import Settings

_COLUMNS = ("id", "name", "split", "title", "creator", *COPY_CREDIT)


def write_attribution(job: Job) -> None:
    """Write a line for each image, and one for each other place where a copy of it was found."""
    with job.writing("attribution.csv") as file:
        write_row = csv_writer(file, ["file", "is_copy", *_COLUMNS])
        for batch in job.table.select([*_COLUMNS, "copies", "folder", "class"]).to_batches(5000):
            for row in batch.to_pylist():
                copies: list[Row] = [{}, *(row["copies"] or ())]
                for copy in copies:
                    credit = row | {column: copy[column] for column in COPY_CREDIT if copy}
                    stem = within(row["split"], job.format.stem(row))
                    write_row([stem, bool(copy), *map(credit.get, _COLUMNS)])


def dataset_card(
    job: Job,
    format_name: str,
    settings: Settings,
    not_exported: Counter[str],
    incomplete: dict[str | None, list[str]],
) -> bytes:
    """Render README.md. `not_exported` counts kept images; `incomplete` gives missing splits."""
    summaries = name_summaries(job.run).values()
    not_kept = (Counter(summary.dropped) + Counter(summary.failed) for summary in summaries)

    def counts(column: str) -> Counter[str | None]:
        return Counter(job.table[column].to_pylist())

    return render(
        "card.md",
        format=format_name,
        loading=job.format.loading,
        has_outlines=job.format.needs_outlines,
        today=date.today(),
        version=version("imglean"),
        settings=settings,
        options=job.options,
        choices=job.options.model_dump(exclude_defaults=True, exclude={"ids", "names"}),
        counts=counts,
        folders=job.table["folder"].unique().to_pylist(),
        total=len(job.table),
        found=sum(summary.found for summary in summaries),
        left_out=sum(not_kept, Counter()),
        not_exported=not_exported,
        incomplete=incomplete,
        names=len(summaries),
        finished={stage: sum(stage in summary.parts for summary in summaries) for stage in STEPS},
        plain=lambda text: re.sub(r"([\\`*_\[\]|!])", r"\\\1", " ".join(text.split())),
    )
