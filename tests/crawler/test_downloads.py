"""Bodies that are wrong, endless or huge."""

import asyncio
import gzip
import hashlib
import io
import os
import ssl
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from cluster.run.rows import row_log
from cluster.run.shards import read_shard
from cluster.store import open_store
from crawler.config import CrawlSettings
from crawler.download.outbox import Outbox
from crawler.download.sink import ImageSink
from crawler.messages import Job
from processing.reasons import Refusal
from tests.support.pictures import encoded, exif_at, jpeg
from tests.support.sites import Answer, in_turn, redirect


def reasons(rows):
    return {source.rpartition("/")[2]: row["reason"] for source, row in rows.items()}


def stored(crawls):
    shards = crawls.store.list("shards")
    return [(image.id, image.data) for key in shards for image in read_shard(crawls.store, key)]


def test_bytes_are_stored_untouched_and_decide_the_type(site, crawls):
    webp = encoded(Image.new("RGB", (80, 70)), "WEBP")
    site.routes = {"/webp.jpg": webp, "/html.jpg": "<p>gone</p>", "/empty.jpg": b""}
    rows = crawls.fetch([site.url + path for path in site.routes])
    assert reasons(rows) == {"webp.jpg": None, "html.jpg": "not_image", "empty.jpg": "not_image"}
    row = rows[f"{site.url}/webp.jpg"]
    assert (row["format"], row["width"], row["height"]) == ("webp", 80, 70)
    assert stored(crawls) == [(hashlib.sha256(webp).hexdigest(), webp)] == [(row["id"], webp)]


def test_resize_stores_a_jpeg_under_the_id_and_size_of_the_original(site, crawls):
    original = encoded(Image.new("RGBA", (600, 300), (0, 255, 0, 0)), "PNG")
    site.routes = {"/a.png": original, "/cut.jpg": jpeg(side=300)[:2000]}
    rows = crawls.fetch([site.url + path for path in site.routes], resize=100)
    assert reasons(rows) == {"a.png": None, "cut.jpg": "broken"}
    [(image_id, data)] = stored(crawls)
    image = Image.open(io.BytesIO(data))
    assert (image.format, image.size, np.asarray(image).min()) == ("JPEG", (100, 50), 255)
    assert image_id == hashlib.sha256(original).hexdigest()
    assert rows[f"{site.url}/a.png"]["width"] == 600


def test_each_cap_gives_its_reason(site, crawls):
    def drip():
        for _ in range(200):
            time.sleep(0.1)
            yield b"x"

    bomb = gzip.compress(bytes(50_000_000))
    site.routes = {
        "/drip": lambda _: Answer(drip()),
        "/silent": Answer(delay=4),
        "/endless": lambda _: Answer(bytes(65536) for _ in range(10_000)),
        "/declared": Answer(iter([]), headers={"Content-Length": 10**10}),
        "/bomb": Answer(bomb, headers={"Content-Encoding": "gzip"}),
        "/pixels": encoded(Image.new("1", (3000, 3000)), "PNG"),
        "/loop": redirect("/loop"),
    }
    urls = [site.url + path for path in (*site.routes, "/fine.jpg")]
    assert reasons(crawls.fetch(urls, timeout=1, max_bytes=200_000, max_pixels=10**6)) == {
        "drip": "timeout",
        "silent": "timeout",
        "endless": "too_large",
        "declared": "too_large",
        "bomb": "too_large",
        "pixels": "too_many_pixels",
        "loop": "too_many_redirects",
        "fine.jpg": None,
    }


def test_a_redirected_download_records_where_it_ended(site, new_site, crawls):
    [target] = new_site().images(1)
    site.routes = {"/near.jpg": redirect("/0.jpg"), "/far.jpg": redirect(target)}
    crawls.fetch([f"{site.url}/{name}.jpg" for name in ("near", "far", "direct")])
    rows = [row for table in row_log(crawls.store).tables() for row in table.to_pylist()]
    assert {row["file_name"]: row["final_url"] for row in rows} == {
        "near.jpg": f"{site.url}/0.jpg",
        "far.jpg": target,
        "direct.jpg": None,
    }


def test_a_crawl_deletes_no_shard_although_no_row_names_it(site, crawls):
    crawls.fetch(site.images(2))
    shards = set(crawls.store.list("shards"))
    crawls.store.delete(list(crawls.store.list("rows")))  # As in a copy that is half synced.
    crawls.fetch(site.images(1, "other"))
    assert shards < set(crawls.store.list("shards"))


def test_the_deadline_spans_redirects(site, crawls):
    site.routes = {
        f"/{n}": Answer(status=302, headers={"Location": f"/{n + 1}"}, delay=0.4) for n in range(4)
    }
    assert reasons(crawls.fetch([f"{site.url}/0"], timeout=1)) == {"0": "timeout"}


def test_a_body_cut_short_is_retried_and_never_kept(site, crawls):
    def cut(_):
        return Answer(iter([jpeg()[:900]]), headers={"Content-Length": len(jpeg())})

    site.routes = {"/always.jpg": cut, "/once.jpg": in_turn(cut(None), Answer(jpeg()))}
    rows = crawls.fetch([site.url + path for path in site.routes], retries=1)
    assert reasons(rows) == {"always.jpg": "connection", "once.jpg": None}


def test_only_http_and_https_are_fetched(site, crawls, tmp_path):
    (secret := tmp_path / "secret.jpg").write_bytes(jpeg())
    site.routes = {"/to-file": redirect(secret.as_uri())}
    urls = [
        secret.as_uri(),
        "data:image/gif;base64,R0lG",
        "ftp://127.0.0.1/a",
        "s3://b/k",
        "http://",
        "x y",
    ]
    rows = crawls.fetch([*urls, f"{site.url}/to-file", "http://[bad"])
    assert [row["reason"] for row in rows.values()] == ["bad_url"] * 8


def test_certificates_are_verified(new_site, crawls, tmp_path):
    pem = tmp_path / "self-signed.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*request, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    site = new_site(tls=context)
    assert reasons(crawls.fetch(site.images(1))) == {"0.jpg": "tls"}
    assert not site.seen


def test_one_url_is_downloaded_once_for_any_names_and_runs(site, crawls):
    [url] = site.images(1)
    crawls.fetch([{"source": url, "name": name} for name in ("a", "b", "a")])
    assert "Skipped as repeats of an earlier name and URL: 1." in crawls.summary.remarks()
    crawls.fetch([{"source": url, "name": "c"}])
    assert [(row["name"], row["status"]) for row in crawls.run.rows()] == [
        (name, "kept") for name in "abc"
    ]
    assert len(site.asked()) == len(stored(crawls)) == 1


def test_a_later_name_gets_the_exif_position_and_not_an_earlier_list_s(site, crawls):
    site.routes = {"/0.jpg": encoded(Image.new("RGB", (90, 70)), exif=exif_at(48, 2))}
    [url] = site.images(1)
    crawls.fetch([{"source": url, "name": "a", "lat": 1.0, "lon": 1.0}])
    crawls.fetch([{"source": url, "name": "b"}])
    assert [(row["lat"], row["lon"]) for row in crawls.run.rows()] == [(1, 1), (48, 2)]
    assert len(site.asked()) == 1


def test_a_rerun_retries_transient_failures_only(site, crawls):
    site.routes = {
        "/gone.jpg": Answer(status=404),
        "/denied.jpg": Answer(status=403),
        "/down.jpg": Answer(status=502),
    }
    urls = [site.url + path for path in (*site.routes, "/fine.jpg")]
    assert set(reasons(crawls.fetch(urls, retries=0)).values()) == {
        "not_found",
        "http_error",
        "server_error",
        None,
    }
    site.routes, site.seen = {}, []
    rows = crawls.fetch(urls)
    assert [seen.path for seen in site.asked()] == ["/down.jpg"]
    assert len(rows) == 4 and reasons(rows)["down.jpg"] is None


def test_a_refusal_at_a_cap_is_retried_once_the_cap_changes(site, crawls):
    for max_bytes, reason, requests in (
        (500, "too_large", 1),
        (500, "too_large", 1),
        (10**6, None, 2),
    ):
        assert reasons(crawls.fetch(site.images(1), max_bytes=max_bytes)) == {"0.jpg": reason}
        assert len(site.asked()) == requests


def test_a_dead_network_is_named_and_a_rerun_recovers(site, crawls):
    site.routes = {"/robots.txt": Answer(iter([]), headers={"Content-Length": 5})}
    assert set(reasons(crawls.fetch(site.images(12), retries=0)).values()) == {"connection"}
    assert any("100% of downloads fail as connection" in note for note in crawls.notes)
    site.routes = {}
    assert set(reasons(crawls.fetch(site.images(12))).values()) == {None}


def test_a_host_that_keeps_failing_is_given_up_and_later_gets_its_untried_urls_first(site, crawls):
    site.routes = {f"/{n}.jpg": Answer(status=500) for n in range(80)}
    rows = crawls.fetch(site.images(100), retries=0)
    assert 60 <= len(site.asked()) < 70 and rows[site.images(100)[-1]]["reason"] == "deferred"
    assert (
        sum(row["status"] == "kept" for row in crawls.fetch(site.images(100), retries=0).values())
        == 20
    )


@pytest.mark.parametrize("capacity", [8, 4096])
def test_more_hosts_than_fit_the_window_all_finish(new_site, crawls, monkeypatch, capacity):
    monkeypatch.setattr("crawler.frontier.queues._JOBS_FOR_EACH_WORKER", capacity)
    urls = [url for _ in range(9) for url in new_site().images(11)]
    assert [row["status"] for row in crawls.fetch(urls).values()] == ["kept"] * 99


def test_in_a_subprocess_an_image_that_kills_the_decoder_is_a_failed_row(tmp_path):
    async def sink_two_images():
        outbox = Outbox()
        sink = ImageSink(
            open_store(tmp_path), CrawlSettings(resize=50), outbox, asyncio.Event(), True
        )
        admit = sink._admit
        sink._admit = lambda body: os._exit(11) if body == b"fatal" else admit(body)
        with pytest.raises(Refusal, match="crashed"):
            await sink.add(Job("image", "a", "group"), b"fatal")
        await sink.add(Job("image", "b", "group"), jpeg())
        await sink.flush()
        sink.close()
        return await outbox.collect()

    report = asyncio.run(sink_two_images())
    assert [outcome.job.key for outcome in report.outcomes] == ["b"] and len(report.sealed) == 1
