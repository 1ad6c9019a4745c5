"""Silent addresses, proxies, and machines without a network."""

import asyncio
import socket
import time

import pytest
from yarl import URL

from cluster.store import open_store
from crawler.config import CrawlSettings
from crawler.download.client import Call, Client
from crawler.download.outbox import Outbox
from crawler.harvest import open_session
from crawler.messages import Job
from crawler.politeness.identity import ContactNeeded, is_example
from crawler.politeness.policy import Policy
from processing.reasons import Refusal
from tests.support.commands import imglean
from tests.support.servers import free_port
from tests.support.sites import Answer


@pytest.fixture
def hosts(monkeypatch):
    """The system's resolver knows these names and their addresses, and no others."""
    known = {}

    def look_up(host, port, *_, **__):
        if host not in known:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return [
            (socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port)) for address in known[host]
        ]

    monkeypatch.setattr("socket.getaddrinfo", look_up)
    return known


def status_of(url, **settings):
    async def send():
        client = Client(CrawlSettings(**settings))
        try:
            return (await client.send(Call(URL(url), 10**6), 5)).status
        finally:
            await client.close()

    return asyncio.run(send())


def test_a_silent_first_address_gives_way_to_the_next(site, hosts):
    hosts["two.test"] = ["127.0.0.99", "127.0.0.1"]
    address = "127.0.0.99", site.server_port
    with socket.create_server(address, backlog=0), socket.socket() as first:
        first.connect(address)  # The queue is now full, so later connections get no answer.
        url = f"http://two.test:{site.server_port}/a.jpg"
        assert status_of(url, allow_network="127.0.0.0/8") == 200


def test_a_proxy_gets_every_request_but_none_for_a_private_address(site, hosts):
    hosts |= {"inner.test": ["127.0.0.77"], "127.0.0.77": ["127.0.0.77"]}
    proxy = site.url.replace("//", "//me:pw@")
    assert status_of("http://far.test/a.jpg", proxy=proxy) == 200
    for host in hosts:
        with pytest.raises(Refusal, match="private address"):
            status_of(f"http://{host}/a.jpg", proxy=proxy)
    [seen] = site.seen
    assert (seen.headers["Host"], seen.headers["Proxy-Authorization"]) == (
        "far.test",
        "Basic bWU6cHc=",
    )


def test_a_crawl_through_a_proxy_stores_no_password(site, new_site, crawls):
    target = new_site()
    rows = crawls.fetch(target.images(1), proxy=site.url.replace("//", "//me:s3cret@"))
    assert [row["status"] for row in rows.values()] == ["kept"] and site.asked() and not target.seen
    assert "s3cret" not in CrawlSettings(proxy="http://me:s3cret@proxy.test").model_dump_json()


def test_failing_connections_point_to_an_unused_proxy_variable(site, crawls, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:s3cret@proxy.test")
    site.routes = {"/robots.txt": Answer(iter([]), headers={"Content-Length": 5})}
    crawls.fetch(site.images(12), retries=0)
    [note] = crawls.notes
    assert '--proxy "$HTTPS_PROXY"' in note and "s3cret" not in note


def test_dead_hosts_that_a_rerun_retries_do_not_make_the_machine_seem_offline(site, new_crawls):
    dead_end, established, new = f"http://127.0.0.1:{free_port()}", new_crawls(), new_crawls()
    established.fetch(site.images(1))
    for crawls in (established, new):
        crawls.fetch(site.images(2), proxy=dead_end, retries=0)
    assert new.summary.offline and not established.summary.offline


def test_a_search_that_never_left_costs_no_quota_and_no_wait(hosts, tmp_path):
    settings = CrawlSettings(sources=["openverse"], retries=0)
    session = open_session(open_store(tmp_path), settings, searches=True)
    provider = session.providers["openverse"]
    job = Job("search", provider.search("chair").key, provider.group)

    async def fail():
        policy = Policy(session, outbox := Outbox())
        with pytest.raises(Refusal, match=r"api\.openverse\.org"):
            await policy.send(job, policy.call(job))
        await policy.close()
        return await outbox.collect(at_once=True)

    report = asyncio.run(fail())
    pause = report.pauses[provider.group]
    assert report.unreachable and not report.is_online
    assert pause.until < time.time() and not any(pause.requests_by_hour.values())


@pytest.mark.slow
def test_with_no_way_out_the_command_says_so_and_promises_no_time(tmp_path):
    dead_end = f"http://127.0.0.1:{free_port()}"
    mirrors = [
        f"--set=crawl.providers.{name}.url={dead_end}"
        for name in ("commons", "openverse", "wikipedia")
    ]
    done = imglean(
        *("crawl", "chair", "cup", "-o", tmp_path, "--workers", 1, "--contact", "me@example.org"),
        *(
            "--proxy",
            dead_end,
            "--allow-network",
            "127.0.0.1",
            "--set",
            "crawl.download_wordnet=false",
            *mirrors,
        ),
        code=1,
    )
    assert (
        "seems to be offline" in done.stderr.splitlines()[-1] and "Rate limits" not in done.stderr
    )


@pytest.mark.parametrize(
    "contact", ["you@example.org", "A@Mail.Example.COM", "https://example.net/me", "a@b.test"]
)
def test_an_example_contact_is_refused_for_the_real_services_only(contact, tmp_path):
    store, mirror = open_store(tmp_path), {"commons": {"url": "http://127.0.0.1/api.php"}}
    with pytest.raises(ContactNeeded, match="only an example"):
        open_session(store, CrawlSettings(contact=contact), searches=True)
    settings = CrawlSettings(contact=contact, sources=["commons"], providers=mirror)
    assert open_session(store, settings, searches=True).settings.contact == contact


@pytest.mark.parametrize(
    "contact", ["example.org@mail.de", "a@myexample.org", "a@test.de", "a@example.org.uk"]
)
def test_other_contacts_are_no_examples(contact):
    assert not is_example(contact)
