"""From a URL list to judged, deduplicated shards, beside three tools that are run in turn.

Give img2dataset's program, and a Python for each of transformers and imagededup.
"""

import shutil
from pathlib import Path

from benchmarks.harness import IMGLEAN, arguments, measure, scratch
from benchmarks.nginx import ALLOW, HOSTS, nginx
from imglean.models.fetching import local_folder
from processing.networks.releases import SIGLIP

_PEERS = Path(__file__).with_name("chain_peers.py")


def write_list(options, folder, port):
    files = sorted((options.data / "pools/images").glob("*/*.jpg"))
    lines = ["url,name"]
    for number, file in enumerate(files[:: options.step]):
        shutil.copy(file, folder / f"www/{number}.jpg")
        lines.append(f"http://{HOSTS[number % len(HOSTS)]}:{port}/{number}.jpg,{file.parent.name}")
    (folder / "urls.csv").write_text("\n".join(lines))
    return len(lines) - 1


def by_imglean(folder):
    run = folder / "run"
    return [
        measure(*IMGLEAN, "fetch", folder / "urls.csv", "-o", run, "--resize", 256, *ALLOW),
        measure(*IMGLEAN, "process", run, "--until", "rank"),
        measure(*IMGLEAN, "export", run, folder / "shards", "--format", "webdataset"),
    ]


def by_peers(options, folder, count):
    files = folder / "files"
    downloading = {
        "url_list": folder / "urls.csv",
        "input_format": "csv",
        "caption_col": "name",
        "output_folder": files,
        "processes_count": 2,
        "number_sample_per_shard": count // 2 + 1,
        "resize_mode": "keep_ratio_largest",
        "resize_only_if_bigger": True,
    }
    return [
        measure(options.img2dataset, *(f"--{key}={value}" for key, value in downloading.items())),
        measure(options.transformers, _PEERS, "judge", files, local_folder(SIGLIP)),
        measure(options.imagededup, _PEERS, "deduplicate", files, folder / "peer.tar"),
    ]


if __name__ == "__main__":
    options = arguments(
        __doc__,
        img2dataset={},
        transformers={},
        imagededup={},
        step={"type": int, "default": 1, "help": "take every n-th picture"},
    )
    with scratch() as folder:
        (folder / "www").mkdir()
        with nginx(folder) as port:
            count = write_list(options, folder, port)
            costs = {"imglean": by_imglean(folder), "peers": by_peers(options, folder, count)}
    totals = {name: sum(step.seconds for step in steps) for name, steps in costs.items()}
    for name, steps in costs.items():
        print(f"{name}: {totals[name]:.1f} s, in steps of {[round(s.seconds, 1) for s in steps]}")
    print(f"{count} pictures: {totals['peers'] / totals['imglean']:.1f}x")
