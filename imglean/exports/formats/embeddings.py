"""Parquet files with each picture's embedding in place of its pixels."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from imglean.exports.job import RECORD_FIELDS, Format, Job
from imglean.stages.stored import stored_embeddings

_FILE_ROWS = 50_000  # About 150 MB with the default models.


def write(job: Job) -> None:
    models = job.load_models()
    for split, table in job.splits():
        for number, start in enumerate(range(0, len(table), _FILE_ROWS)):
            part = table.slice(start, _FILE_ROWS)
            rows = list(job.rows(part.select(["id", "shard"])))
            vectors = stored_embeddings(job.run, models, rows).astype(np.float32)
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            part = part.select([*RECORD_FIELDS, "split"]).append_column("embedding", column)
            about = {"model": models.pictures.fingerprint}
            with job.writing(f"{split or 'train'}/{number:05}.parquet") as file:
                pq.write_table(part.replace_schema_metadata(about), file)


FORMAT = Format(
    write,
    "import glob, numpy, pandas\n\n"
    'data = pandas.read_parquet(sorted(glob.glob(f"{path}/*/*.parquet")))\n'
    'vectors = numpy.stack(data["embedding"])',
    needs_embeddings=True,
)
