"""How a crawl holds up: beside slow hosts, and on a thousand names."""

import asyncio
import json
import random
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
from aiohttp import web

import imglean
from benchmarks.harness import IMGLEAN, arguments, measure, scratch, with_own_bytes
from benchmarks.nginx import ALLOW, HOSTS, nginx
from imglean.demo.hosting import hosted_web
from processing.images.decoding import encode_jpeg
from tests.support.servers import free_port

TINY = encode_jpeg(np.zeros((8, 8, 3), np.uint8), 50)
SLOW_HOSTS = ["127.0.2.1", "127.0.2.2"]


@contextmanager
def slow_hosts():
    """Each takes a second for an image. Gives the port and the most requests each had at once."""
    running, peaks, port = Counter(), Counter(), free_port()

    async def answer(request):
        running[request.host] += 1
        peaks[request.host] = max(peaks[request.host], running[request.host])
        await asyncio.sleep(request.path.endswith(".jpg"))
        running[request.host] -= 1
        return web.Response(body=TINY)

    async def listen():
        runner = web.ServerRunner(web.Server(answer))
        await runner.setup()
        for host in SLOW_HOSTS:
            await web.TCPSite(runner, host, port).start()
        return runner

    loop = asyncio.new_event_loop()
    runner = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield port, peaks
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)


def slow(options, folder, count=10_000):
    photos = sorted((options.data / "photos").glob("*.jpg"))
    (folder / "www").mkdir()
    for n in range(count):
        (folder / f"www/{n}.jpg").write_bytes(
            with_own_bytes(photos[n % len(photos)].read_bytes(), n)
        )
    log = folder / "access.log"

    def fast_hosts_done(urls, run):
        """Seconds from the command's start until nginx has served its last image."""
        (folder / "urls.txt").write_text("\n".join(urls))
        log.write_text("")
        command = [*IMGLEAN, "fetch", folder / "urls.txt", "-o", folder / run, *ALLOW]
        started, served = time.time(), []
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as crawl:
            while len(served) < count and time.time() - started < 120:
                time.sleep(1)
                lines = (line.split() for line in log.read_text().splitlines())
                served = [float(at) for at, path in lines if path[1:-4].isdigit()]
            crawl.terminate()  # The slow hosts would take hours.
        assert len(served) == count
        return max(served) - started

    with nginx(folder, log) as port, slow_hosts() as (slow_port, peaks):
        hosts = [f"{host}:{port}" for host in HOSTS]
        fast = [f"http://{hosts[n % 200]}/{n}.jpg" for n in range(count)]
        slower = [f"{SLOW_HOSTS[n % 2]}:{slow_port}/{n}.jpg" for n in range(9 * count)]
        # One slow URL in a hundred is reached through a redirect on a fast host.
        via = [
            f"{hosts[n // 100 % 200]}/via/{url}" if n % 100 == 0 else url
            for n, url in enumerate(slower)
        ]
        mixed = fast + [f"http://{url}" for url in via]
        random.Random(0).shuffle(mixed)
        pairs = [
            (fast_hosts_done(fast, f"a{n}"), fast_hosts_done(mixed, f"b{n}")) for n in range(3)
        ]
    alone, together = np.median(pairs, axis=0)
    print(f"slow: alone {alone:.1f} s, beside slow hosts {together:.1f} s: {together / alone:.2f}x")
    print(f"slow: most requests at once on a slow host: {max(peaks.values())}")


def names(options, folder):
    rates = []
    for count in (100, 1000):
        with hosted_web({f"object {n:04}": [] for n in range(count)}, size=60) as demo:
            (folder / "settings.json").write_text(json.dumps(demo.settings))
            run = folder / str(count)
            cost = measure(
                *IMGLEAN, "crawl", *demo.names, "-o", run, "--config", folder / "settings.json"
            )
        images = imglean.Run(run).status().obtained
        rates.append(images / cost.seconds)
        print(f"names: {count:,} names, {images:,} images, {rates[-1]:.0f}/s", flush=True)
    print(f"names: {rates[1] / rates[0]:.0%} of the rate")


if __name__ == "__main__":
    parts = {"slow": slow, "names": names}
    options = arguments(__doc__, list(parts))
    for part in options.only:
        with scratch() as folder:
            parts[part](options, folder)
