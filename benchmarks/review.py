"""What 20 labels gain on `pools`, and how the review page copes with 100,000 rows."""

import hashlib
import time

import numpy as np
import pyarrow as pa
from sklearn.metrics import average_precision_score

import imglean
from benchmarks.harness import arguments, scratch
from cluster.store import open_store
from cluster.store.tables import read_table, write_table
from imglean.dataset.results import ResultIndex
from tests.support.browser import chromium
from training import splits


def labels(options, folder):
    """The 20 images nearest the cut are labelled from truth.csv, as the page would show them."""
    is_right = splits.truth(options.data)

    def error(rows, names):
        pools = ([row for row in rows if row["name"] == name] for name in names)
        return 1 - np.mean(
            [
                average_precision_score([*map(is_right, it)], [row["score"] for row in it])
                for it in pools
            ]
        )

    run = imglean.Run(folder / "run", {"models": "classic"})
    run.add(options.data / "pools/images")
    names = [it.name for it in run.process().names]
    before, chosen = list(run.rows()), set()
    for name in names:
        ranked = (
            row for row in before if row["name"] == name and row["reason"] in (None, "low_score")
        )
        for row in sorted(ranked, key=lambda row: abs(row["score"] - 0.5))[:20]:
            run.label(name, row["id"], is_right(row))
            chosen.add(row["source"])
        started = time.perf_counter()
        run.process()
    print(f"ranking one name again: {time.perf_counter() - started:.1f} s")
    rest, after = (
        [row for row in rows if row["source"] not in chosen] for rows in (before, run.rows())
    )
    for title, among in {"unseen": set(names) - set(splits.POOLS), "all": names}.items():
        print(
            f"{title}: error {error(before, among):.4f} on the whole pool, {error(rest, among):.4f} on the rest; with labels {error(after, among):.4f} on the rest"
        )


def large(options, folder):
    """One name's processed rows, repeated under new ids."""
    (folder / "photos").mkdir()
    (folder / "photos/chair").symlink_to((options.data / "pools/images/chair").absolute())
    run, store = imglean.Run(folder / "run", {"models": "classic"}), open_store(folder / "run")
    run.add(folder / "photos")
    run.process()
    key = ResultIndex.read(store).names[0].latest_part
    table = read_table(store, key)
    table = table.take(np.sort(np.arange(100_000) % len(table)))
    ids = [hashlib.sha256(str(n).encode()).hexdigest() for n in range(len(table))]
    places = np.where(np.arange(len(table)) > 0, 1, None).tolist()
    for column, values in {"id": ids, "cluster_place": places}.items():
        field = table.field(column)
        table = table.set_column(
            table.column_names.index(column), field, pa.array(values, field.type)
        )
    write_table(store, key, table)

    with run.serve() as server, chromium() as browser:
        page = browser.new_page()

        def timed(title, action, condition):
            started = time.perf_counter()
            action()
            page.wait_for_function(f"() => {condition}")
            print(f"{title}: {time.perf_counter() - started:.2f} s")

        loaded = "document.images.length > 9 && [...document.images].every(it => it.naturalWidth)"
        timed("first screen", lambda: page.goto(server.url), loaded)
        timed(
            "to the end",
            lambda: page.keyboard.press("End"),
            f"document.querySelector('.current')?.dataset.place > 999 && {loaded}",
        )
        timed("a label", lambda: page.keyboard.press("x"), "document.querySelector('.rejected')")
        frames = page.evaluate(
            """async () => { const times = [];
            for (let n = 0; n < 300; n++) { document.querySelector('#grid').scrollTop -= 60; times.push(await new Promise(requestAnimationFrame)); }
            return times; }"""
        )
        print(
            "frames while scrolling, median and 99th percentile: {:.0f} and {:.0f} ms".format(
                *np.percentile(np.diff(frames), [50, 99])
            )
        )


if __name__ == "__main__":
    parts = {it.__name__: it for it in (labels, large)}
    options = arguments(__doc__, list(parts))
    for part in options.only:
        with scratch() as folder:
            parts[part](options, folder)
