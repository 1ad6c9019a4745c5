"""`imglean fetch` beside img2dataset, in whole-process time, with imglean's manners on.

img2dataset needs an environment of its own. Give its program with --peer.
"""

import io
import json
import os
import shutil
import statistics
import tarfile

import cv2
import numpy as np
from PIL import Image, ImageOps

import imglean
from benchmarks.harness import IMGLEAN, arguments, measure, scratch, with_own_bytes
from benchmarks.nginx import ALLOW, HOSTS, nginx

WORK = {
    "web": ("photos", 10_000, 256),
    "camera": ("photos-large", 2000, 256),
    "bytes": ("photos", 10_000, None),
}


def run_imglean(urls, output, side, through_scrapy=False):
    options = ["--resize", side] if side else []
    options += ["--set", "crawl.scrapy_settings=benchmarks.through_scrapy"] * through_scrapy
    return measure(*IMGLEAN, "fetch", urls, "-o", output, "--workers", 2, *ALLOW, *options).seconds


def run_peer(program, urls, output, side, threads, count):
    options = {
        "url_list": urls,
        "output_folder": output,
        "output_format": "webdataset",
        "processes_count": 2,
        "thread_count": threads,
        "number_sample_per_shard": count // 10,  # The default would leave one process idle.
    }
    if side:
        options |= {"image_size": side, "resize_mode": "keep_ratio_largest", "encode_quality": 95}
        options |= {"resize_only_if_bigger": True}
    else:
        options |= {"disable_all_reencoding": True}
    return measure(program, *(f"--{key}={value}" for key, value in options.items())).seconds


def stored_by_imglean(output, sample):
    run = imglean.Run(output)
    ids = {row["id"]: row["source"] for row in run.rows() if row["status"] == "kept"}
    return len(ids), {ids[name]: data for name, _, data in members(output) if ids[name] in sample}


def stored_by_peer(output, sample):
    urls = {name: json.loads(data)["url"] for name, kind, data in members(output) if kind == "json"}
    images = ((urls[name], data) for name, kind, data in members(output) if kind == "jpg")
    return len(urls), {url: data for url, data in images if url in sample}


def members(output):
    for path in output.rglob("*.tar"):
        with tarfile.open(path) as archive:
            for member in archive:
                yield *member.name.split("."), archive.extractfile(member).read()


def fidelity(stored, originals):
    """Mean PSNR against a full decode that is shrunk with a Lanczos filter."""
    scores = []
    for url, data in stored.items():
        image = Image.open(io.BytesIO(data)).convert("RGB")
        original = ImageOps.exif_transpose(Image.open(originals[url])).convert("RGB")
        if original.size == image.size or "icc_profile" in original.info:
            continue  # Only imglean converts to sRGB, so no one reference suits both.
        reference = original.resize(image.size, Image.Resampling.LANCZOS)
        scores.append(cv2.PSNR(np.asarray(image), np.asarray(reference)))
    return np.mean(scores)


def compare(work, options, folder):
    source, count, side = WORK[work]
    photos = sorted((options.data / source).glob("*.jpg"))
    (folder / "www").mkdir()
    for number in range(count):
        data = with_own_bytes(photos[number % len(photos)].read_bytes(), number)
        (folder / f"www/{number}.jpg").write_bytes(data)
    os.sync()  # Or the first tool would share the disk with these writes.
    with nginx(folder) as port:
        urls = [f"http://{HOSTS[n % len(HOSTS)]}:{port}/{n}.jpg" for n in range(count)]
        (listing := folder / "urls.txt").write_text("\n".join(urls))
        sample = dict(zip(urls, photos, strict=False))
        output = folder / "out"
        runners = {"imglean": (lambda: run_imglean(listing, output, side), stored_by_imglean)}
        if not side:
            runners["imglean, without the lean path"] = (
                lambda: run_imglean(listing, output, side, through_scrapy=True),
                stored_by_imglean,
            )
        for threads in (16, 64) if options.peer else ():
            runners[f"img2dataset, {threads} threads"] = (
                lambda threads=threads: run_peer(
                    options.peer, listing, output, side, threads, count
                ),
                stored_by_peer,
            )
        times, notes = {name: [] for name in runners}, {}
        for _ in range(options.repeats):
            for name, (run, read) in runners.items():
                times[name].append(run())
                if name not in notes:
                    stored, images = read(output, sample)
                    quality = f", PSNR {fidelity(images, sample):.2f} dB" if side else ""
                    notes[name] = f"{stored:,} stored{quality}"
                shutil.rmtree(output)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(
            f"{work}: {name}: {seconds:.1f} s, {count / seconds:.0f}/s, {notes[name]}", flush=True
        )
    if options.peer:
        peer = min(seconds for name, seconds in medians.items() if name.startswith("img2dataset"))
        print(f"{work}: {peer / medians['imglean']:.2f}x img2dataset", flush=True)


if __name__ == "__main__":
    options = arguments(__doc__, list(WORK), peer={}, repeats={"type": int, "default": 3})
    for work in options.only:
        with scratch() as folder:
            compare(work, options, folder)
