"""The downloads that N kept pictures take: in rounds, and in the fixed order.

Real photos from `pools` are served by the generated web, where each name's three sources are of
unequal quality. The best source is another one for each name.
"""

import random
from collections import Counter
from pathlib import Path

import imglean
from benchmarks.harness import arguments, scratch
from imglean.dataset.results import name_tables
from imglean.demo.hosting import hosted_web
from training import splits

PLACES = ("commons", "site", "article")  # Behind the sources commons, openverse and wikipedia.
PHOTOS_IN_SOURCE = 60


def unequal_sources(data, count, shares):
    """For each name, its photos and where each is found. A source has its share of right ones."""
    pools = splits.pools(data, seen=False) + splits.pools(data, seen=True)
    sizes = Counter(name for _, name, is_right in pools if is_right)
    names, generator = [name for name, _ in sizes.most_common(count)], random.Random(0)
    others = [file for file, name, is_right in pools if is_right and name not in names]
    files, places = {}, {}
    for number, name in enumerate(names):
        right = [file for file, pool, is_right in pools if pool == name and is_right]
        wrong = [file for file, pool, is_right in pools if pool == name and not is_right]
        wrong += generator.sample(others, PHOTOS_IN_SOURCE)
        generator.shuffle(wrong)
        files[name], places[name] = [], []
        for turn, share in enumerate(shares, number):
            hits = round(share * PHOTOS_IN_SOURCE)
            photos = [right.pop() for _ in range(hits)]
            photos += [wrong.pop() for _ in range(PHOTOS_IN_SOURCE - hits)]
            generator.shuffle(photos)
            files[name] += photos
            places[name] += [PLACES[turn % len(PLACES)]] * len(photos)
    right = {file for file, _, is_right in pools if is_right}
    return files, places, right


def downloads(run):
    """Each name's downloaded rows, in the order in which the crawl took them."""
    for table in name_tables(run._store, ["id"]):
        rows = sorted((row for row in table.to_pylist() if row["id"]), key=lambda row: row["order"])
        yield rows[0]["name"], rows


def report(title, by_name, files, right):
    for name, rows in by_name.items():
        kept = [row for row in rows if row["status"] == "kept"]
        numbers = (int(Path(row["source"]).parent.name) for row in kept)
        hits = sum(number < len(files[name]) and files[name][number] in right for number in numbers)
        print(f"{title}, {name}: {len(rows)} downloads, {len(kept)} kept, {hits} of them right")
    return sum(map(len, by_name.values()))


def until_enough(rows, want):
    """The fixed order, stopped with hindsight at the very download that gives `want` kept."""
    kept = [number for number, row in enumerate(rows, 1) if row["status"] == "kept"]
    if len(kept) < want:
        raise SystemExit(f"The fixed order gave only {len(kept)} kept pictures.")
    return rows[: kept[want - 1]]


if __name__ == "__main__":
    options = arguments(
        __doc__,
        want={"type": int, "default": 40},
        names={"type": int, "default": 3},
        shares={"type": float, "nargs": 3, "default": (0.85, 0.1, 0.05), "help": "of right photos"},
        models={"default": "neural"},
        workers={"type": int},
    )
    files, places, right = unequal_sources(options.data, options.names, options.shares)
    with scratch() as folder, hosted_web(files, places=places) as web:
        settings = web.settings | {"models": options.models}
        rounds = imglean.Run(folder / "rounds", settings, workers=options.workers)
        rounds.harvest(web.names, want=options.want, until="rank")
        in_rounds = report("rounds", dict(downloads(rounds)), files, right)
        fixed = imglean.Run(folder / "fixed", settings, workers=options.workers)
        fixed.harvest(web.names, until="rank")
        prefixes = {name: until_enough(rows, options.want) for name, rows in downloads(fixed)}
        in_order = report("fixed order", prefixes, files, right)
    print(f"{in_rounds} downloads against {in_order}: {in_rounds / in_order:.2f} times as many")
