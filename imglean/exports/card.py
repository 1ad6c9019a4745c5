"""What every export carries: each image's attribution, and a card that says how it was made."""

import re
from collections import Counter
from datetime import date
from importlib.metadata import version

from cluster.run.rows import Row
from imglean.dataset.results import STAGES, name_summaries
from imglean.dataset.schema import COPY_CREDIT
from imglean.exports.job import Format, Job, file_stem, within
from imglean.exports.spreadsheets import csv_writer
from imglean.report.templating import render
from imglean.settings import Settings

_COLUMNS = ("id", "name", "split", "title", "creator", *COPY_CREDIT)


def write_attribution(job: Job) -> None:
    """A line for each image, and one for each other place where a copy of it was found."""
    with csv_writer(job.destination, "attribution.csv", ["file", "is_copy", *_COLUMNS]) as write:
        for batch in job.table.select([*_COLUMNS, "copies"]).to_batches(5000):
            for row in batch.to_pylist():
                copies: list[Row] = [{}, *(row["copies"] or ())]
                for copy in copies:
                    values = map((row | copy).get, _COLUMNS)
                    write([within(row["split"], file_stem(row)), bool(copy), *values])


def write_card(job: Job, name: str, format: Format, settings: Settings) -> None:
    summaries = name_summaries(job.run).values()

    def counts(column: str) -> Counter[str | None]:
        return Counter(job.table[column].to_pylist())

    card = render(
        "card.md",
        format=name,
        loading=format.loading,
        has_outlines=format.needs_outlines,
        today=date.today(),
        version=version("imglean"),
        settings=settings,
        choices=job.selection.model_dump(exclude_defaults=True),
        counts=counts,
        total=len(job.table),
        found=sum(it.found for it in summaries),
        left_out=sum((Counter(it.dropped | it.failed) for it in summaries), Counter()),
        names=len(summaries),
        finished={stage: sum(stage in it.parts for it in summaries) for stage in STAGES},
        plain=lambda text: re.sub(r"([\\`*_\[\]|!])", r"\\\1", " ".join(text.split())),
    )
    job.destination.write("README.md", card)
