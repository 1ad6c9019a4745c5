"""Match many names against many generated captions, beside DuckDB and Polars.

All three find whole-word matches of one or two words, with plurals, and write each name's best
rows. The peers rank by the caption's length alone, fold no accents, and apply no filter. Install
them with `pip install duckdb polars`. Each contender is a process of its own, timed as a whole.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

VOCABULARY, GROUP_ROWS = 100_000, 250_000
FILLERS = "the a of with in on and for at by".split()  # noqa: SIM905
PUNCTUATION = r"[[:punct:]]+ ?"  # The peers replace it by a space, to find the ends of words.


def generate(folder, captions, names):
    """Words follow Zipf's law, and a tenth of the captions have an accent or punctuation."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    syllables = [first + second for first in "bdgklmnprtv" for second in "aeiu"]
    drawn = zip(
        random.choice(syllables, (4 * VOCABULARY, 4)),
        random.integers(2, 5, 4 * VOCABULARY),
        strict=True,
    )
    words = list(dict.fromkeys("".join(parts[:count]) for parts, count in drawn))[:VOCABULARY]
    # A third of the names have two words. None is among the 300 commonest words.
    ranks = random.choice(np.arange(300, VOCABULARY), names, replace=False)
    for rank in ranks[::3]:
        words[rank] = f"{words[random.integers(300)]} {words[rank]}"
    (folder / "names.json").write_text(json.dumps([words[rank] for rank in ranks]))
    words[: len(FILLERS)], words[100] = FILLERS, "café"
    forms = pa.array(
        [form for word in words for form in (word, word.title(), f"{word}s", f"{word},")]
    )
    law = np.cumsum(1 / np.arange(2, VOCABULARY + 2))
    by_quantile = np.searchsorted(law, np.linspace(0, law[-1], 1 << 23, endpoint=False))
    variants = np.repeat(np.arange(4), (80, 14, 5, 1))
    schema = pa.schema(dict.fromkeys(("url", "caption"), pa.string()))
    with pq.ParquetWriter(folder / "captions.parquet", schema, use_dictionary=False) as writer:
        for _ in range(captions // GROUP_ROWS):
            offsets = np.r_[0, np.cumsum(random.integers(3, 18, GROUP_ROWS))]
            picks = 4 * random.choice(by_quantile, offsets[-1]) + random.choice(
                variants, offsets[-1]
            )
            texts = pc.binary_join(pa.ListArray.from_arrays(offsets, forms.take(picks)), " ")
            host, number = (
                pa.array(random.integers(most, size=GROUP_ROWS)).cast("str")
                for most in (50_000, 10**12)
            )
            urls = pc.binary_join_element_wise(
                "https://site", host, ".example/images/", number, ".jpg", ""
            )
            writer.write_table(pa.table([urls, texts], schema))


def imglean(folder, output, names, options):
    from cluster.engine import open_engine
    from cluster.progress import Progress
    from cluster.store import open_store
    from imglean.captions.criteria import Criteria, Terms
    from imglean.captions.lists import list_files
    from imglean.captions.shortlists import make_shortlists

    terms, files = [Terms(name, (name,)) for name in names], list_files(folder / "captions.parquet")
    with open_engine(options.cores) as engine:
        found = make_shortlists(
            engine, open_store(output), files, {}, terms, Criteria(options.best), Progress()
        )
    return found.candidates


def phrases_of(names):
    return [(name + ending, number) for number, name in enumerate(names) for ending in ("", "s")]


def duckdb(folder, output, names, options):
    """Hash joins on words. A pair of words is put together only if its second one ends a name."""
    import duckdb
    import pyarrow as pa

    parts = [(*phrase.rpartition(" ")[::2], owner) for phrase, owner in phrases_of(names)]
    connection = duckdb.connect(
        config={"threads": options.cores, "preserve_insertion_order": False}
    )
    connection.register(
        "given", pa.table(list(zip(*parts, strict=True)), ["head", "word", "owner"])
    )
    connection.execute("CREATE TABLE phrases AS FROM given")
    spaced = f"regexp_replace(caption, '{PUNCTUATION}', ' ', 'g')"
    spaced = "replace(caption, ',', '')" if options.commas_only else spaced
    query = f"""
        COPY (
            WITH texts AS (
                SELECT file_row_number AS place, caption, lower({spaced}) AS text
                FROM read_parquet('{folder}/captions.parquet', file_row_number = true)
            ), words AS (SELECT place, text, unnest(string_split(text, ' ')) AS word FROM texts),
            matches AS (
                SELECT DISTINCT owner, strlen(text) AS length, place FROM words JOIN phrases USING (word)
                WHERE head = '' OR contains(' ' || text || ' ', ' ' || head || ' ' || word || ' ')
            ), best AS (
                SELECT owner, unnest(arg_min(place, (length << 40) + place, {options.best})) AS place
                FROM matches GROUP BY owner
            )
            SELECT owner, url, caption FROM best
            JOIN read_parquet('{folder}/captions.parquet', file_row_number = true) ON place = file_row_number
        ) TO '{output}/best.parquet' (COMPRESSION lz4)"""
    return connection.execute(query).fetchone()[0]


def polars(folder, output, names, options, by_words=False):
    """One Aho-Corasick automaton over the captions, or else a hash join on their words."""
    import polars as pl

    phrases = pl.DataFrame(phrases_of(names), ["phrase", "owner"], orient="row")
    rows = pl.scan_parquet(folder / "captions.parquet", row_index_name="place")
    text = pl.col("caption").str.replace_all(PUNCTUATION, " ")
    text = pl.col("caption").str.replace_all(",", "", literal=True) if options.commas_only else text
    if by_words:
        phrases = phrases.with_columns(word=pl.col("phrase").str.split(" ").list.last())
        matches = rows.with_columns(text=text.str.to_lowercase()).with_columns(
            word=pl.col("text").str.split(" ")
        )
        matches = matches.explode("word").join(phrases.lazy(), on="word")
        matches = matches.filter(
            (" " + pl.col("text") + " ").str.contains(" " + pl.col("phrase") + " ", literal=True)
        )
    else:
        phrases = phrases.with_columns(phrase=" " + pl.col("phrase") + " ")
        patterns = phrases["phrase"].to_list()
        found = (" " + text + " ").str.extract_many(
            patterns, ascii_case_insensitive=True, overlapping=True
        )
        matches = rows.with_columns(phrase=found).explode("phrase").drop_nulls("phrase")
        matches = matches.with_columns(pl.col("phrase").str.to_lowercase()).join(
            phrases.lazy(), on="phrase"
        )
    key = pl.col("caption").str.len_bytes().cast(pl.Int64) * 2**40 + pl.col("place")
    best = (
        matches.select("owner", key=key)
        .unique()
        .group_by("owner")
        .agg(pl.col("key").bottom_k(options.best))
    )
    best = best.explode("key").select("owner", place=(pl.col("key") % 2**40).cast(pl.UInt32))
    best = best.collect(engine="streaming")
    rows.join(best.lazy(), on="place").sink_parquet(output / "best.parquet", compression="lz4")
    return len(best)


CONTENDERS = {
    "imglean": imglean,
    "duckdb": duckdb,
    "polars": polars,
    "polars-words": lambda *arguments: polars(*arguments, by_words=True),
}


def timed(contender, cores):
    """Wall seconds, CPU seconds, and the peak memory of all its processes together."""
    before, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    command = ["env", f"POLARS_MAX_THREADS={cores}", sys.executable, "-m", __spec__.name]
    with subprocess.Popen(
        [*command, *sys.argv[1:], "--run", contender], stdout=subprocess.PIPE
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(
                    peak, sum(one.memory_info().rss for one in (parent, *parent.children(True)))
                )
            time.sleep(0.2)
        rows = int(process.stdout.read())
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"{contender}: {cpu:.1f} s of CPU, {wall:.1f} s in all, {peak / 1e6:.0f} MB, {rows:,} rows",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the generated list is kept between runs")
    for option, default in {"captions": 10**7, "names": 10_000, "best": 100, "cores": 2}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument(
        "--commas-only",
        action="store_true",
        help="let the peers assume that the list has no other punctuation",
    )
    parser.add_argument("--run", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.folder / f"{options.captions}-{options.names}"
    if options.run:
        with TemporaryDirectory() as output:
            names = json.loads((folder / "names.json").read_text())
            print(CONTENDERS[options.run](folder, Path(output), names, options))
    else:
        if not folder.exists():
            folder.mkdir(parents=True)
            generate(folder, options.captions, options.names)
        for contender in options.only:
            timed(contender, options.cores)
