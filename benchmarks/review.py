"""The review page at 100,000 pictures, the report's size, and what clicks do for an outline."""

import time

import cv2
import numpy as np

import imglean
from benchmarks.harness import arguments, scratch, with_own_bytes
from cluster.store import open_store
from cluster.store.tables import read_table, write_table
from imglean.dataset.columns import updated
from imglean.dataset.labels import append_labels
from imglean.dataset.summaries import ResultIndex
from imglean.models import load_models
from processing.segmentation.clicks import Click, corrected_mask
from tests.support.browser import chromium, tabs

ROWS, LABELS, NAMES, CLICKS = 100_000, 3000, 40, 5
LOADED = "document.images.length > 9 && [...document.images].every((image) => image.naturalWidth)"
# From the key press to the frame that shows the label, and to the answer that it is stored.
LABEL = """async () => {
    const cell = document.querySelector("figure.current"), start = performance.now();
    const frame = () => new Promise(requestAnimationFrame);
    document.querySelector("#grid").dispatchEvent(new KeyboardEvent("keydown", { key: "x", bubbles: true }));
    do await frame(); while (!cell.matches(".rejected"));
    const shown = performance.now() - start;
    while (!document.querySelector("#notice").textContent.includes("Saved")) await new Promise(setTimeout);
    return [shown, performance.now() - start];
}"""
SCROLL = """async () => {
    const times = [];
    for (let frame = 0; frame < 200; frame++) {
        document.querySelector("#grid").scrollTop -= 60;
        times.push(await new Promise(requestAnimationFrame));
    }
    return times;
}"""


def large_run(options, folder):
    """One name of 100,000 rows with distinct outlines. Only its two ends have stored pictures."""
    (folder / "photos").mkdir()
    (folder / "photos/chair").symlink_to((options.data / "pools/images/chair").absolute())
    run, store = imglean.Run(folder / "run", {"models": "classic"}), open_store(folder / "run")
    run.add(folder / "photos")
    run.process()
    key = ResultIndex.read(store).names[0].latest_parts[0]
    real = read_table(store, key)
    half, random = len(real) // 2, np.random.default_rng(0)
    filler = random.integers(len(real), size=ROWS - len(real))
    table = real.take(np.r_[:half, filler, half : len(real)])
    is_filler = np.isin(np.arange(ROWS), half + np.arange(len(filler)))
    noise = random.normal(0, 1e-3, (ROWS, 480)).astype("<f4")
    first = np.frombuffer(real["outline"].drop_null()[0][0].as_py(), "<f4")
    table = updated(
        table,
        is_filler,
        id=[random.bytes(32).hex() for _ in range(ROWS)],
        source=[f"https://example.org/{random.bytes(20).hex()}.jpg" for _ in range(ROWS)],
        outline=[[(first + offsets).tobytes()] for offsets in noise],
        terms=[offsets[:96].tobytes() for offsets in noise],
        cluster_place=1,
    )
    scores = np.linspace(0.5, 1, ROWS)
    write_table(store, key, updated(table, status="kept", reason=None, score=scores))
    return run, store, table["id"].to_pylist()


def large(options, folder):
    """Time the page on a fresh server, without labels and then after a day's worth of them."""
    run, store, ids = large_run(options, folder)
    with chromium() as browser, tabs(browser) as open_tab:
        for labels in (0, LABELS):
            for number in range(labels):
                append_labels(store, [("chair", ids[1000 + number], True)])
            page = open_tab("about:blank")
            with run.serve() as server:
                print(f"after {labels:,} labels")
                timed_page(page, server.url)
                page.close()


def timed_page(page, address):
    def timed(title, action, condition):
        started = time.perf_counter()
        action()
        page.wait_for_function(f"() => {condition}")
        print(f"  {title}: {time.perf_counter() - started:.2f} s")

    timed("first screen", lambda: page.goto(address), LOADED)
    page.wait_for_timeout(2000)
    times = []
    for _ in range(20):
        times.append(page.evaluate(LABEL))
        page.wait_for_timeout(400)
    for title, values in zip(("shown", "stored"), np.transpose(times), strict=True):
        print(f"  a label is {title}: median {np.median(values):.0f} ms, most {max(values):.0f} ms")
    at_end = f"document.querySelector('.current')?.dataset.place > 999 && {LOADED}"
    timed("to the end", lambda: page.keyboard.press("End"), at_end)
    median, worst = np.percentile(np.diff(page.evaluate(SCROLL)), [50, 99])
    print(f"  frames while scrolling: median {median:.0f} ms, 99th percentile {worst:.0f} ms")


def report(options, folder):
    """The report's size for names of four real pictures each, scaled to 5,000 names."""
    photos = sorted((options.data / "pools/images").glob("*/*.jpg"))[::9][: 4 * NAMES]
    for number, photo in enumerate(photos):
        (name := folder / f"photos/name {number // 4}").mkdir(parents=True, exist_ok=True)
        (name / photo.name).write_bytes(with_own_bytes(photo.read_bytes(), number))
    run = imglean.Run(folder / "run", {"models": "classic"})
    run.add(folder / "photos", curated=True)
    run.process()
    sizes = open_store(folder / "run").list("report/names")
    page = (folder / "run/report/index.html").read_text()
    listed = len(page[page.index('<div id="names">') : page.index('<script src="names.js">')])
    for_a_name = (sum(sizes.values()) + listed) / NAMES
    pictures = sum(photo.stat().st_size for photo in photos) / NAMES
    print(f"{for_a_name / 1e3:.1f} kB for a name, whose pictures take {pictures / 1e3:.0f} kB")
    print(f"5,000 names: {for_a_name * 5000 / 1e6:.0f} MB, and a map of a few MB at most")


def clicks(options, _):
    """Each click goes to the middle of the largest error. Every other picture was tuned on."""
    segmenter, overlaps, seconds = load_models("classic").segmenter, [], []
    for file in sorted((options.data / "saliency/images").iterdir())[1::2][:60]:
        tracing = segmenter.trace(file.read_bytes())
        rgb, made = tracing.picture.rgb, []
        true = cv2.imread(str(next((options.data / "saliency/masks").glob(f"{file.stem}.*"))), 0)
        mask, true = (cv2.resize(full, rgb.shape[1::-1]) > 127 for full in (tracing.mask(), true))
        overlaps.append([(mask & true).sum() / (mask | true).sum()])
        for _ in range(CLICKS):
            errors = (np.pad(wrong, 1).view(np.uint8) for wrong in (true & ~mask, mask & ~true))
            depth = np.maximum(*(cv2.distanceTransform(wrong, cv2.DIST_L2, 3) for wrong in errors))
            y, x = np.unravel_index(depth[1:-1, 1:-1].argmax(), mask.shape)
            made.append(Click((x + 0.5) / mask.shape[1], (y + 0.5) / mask.shape[0], true[y, x]))
            started = time.process_time()
            mask = corrected_mask(rgb, mask, made)
            seconds.append(time.process_time() - started)
            overlaps[-1].append((mask & true).sum() / (mask | true).sum())
    print(f"mean IoU after 0 to {CLICKS} clicks: {np.mean(overlaps, axis=0).round(2).tolist()}")
    print(f"{1000 * np.median(seconds):.0f} ms of CPU for a click")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, report, clicks)}
    options = arguments(__doc__, list(parts))
    for name in options.only:
        with scratch() as folder:
            parts[name](options, folder)
