import time
from email.utils import formatdate
from ipaddress import ip_network
from itertools import pairwise

import pytest
from yarl import URL

from crawler.politeness.addresses import is_allowed
from crawler.politeness.budgets import Budget, Budgets, group_of
from crawler.politeness.identity import find_contact
from crawler.politeness.opt_outs import opt_out
from imglean import InputError
from tests.support.pictures import jpeg
from tests.support.sites import Answer, in_turn, redirect


def reasons(rows, urls):
    return [rows[url]["reason"] for url in urls]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1"),
    ],
)
def test_private_addresses_in_any_spelling_are_not_allowed(address):
    assert not is_allowed(address, [])


def test_public_and_named_addresses_are_allowed():
    assert is_allowed("93.184.216.34", []) and is_allowed("2606:2800:220:1::1", [])
    assert is_allowed("::ffff:10.0.0.7", [ip_network("10.0.0.0/24")])
    assert not is_allowed("10.0.1.7", [ip_network("10.0.0.0/24")])


def test_loopback_is_refused_by_literal_and_by_name(site, crawls):
    urls = [f"http://{host}:{site.server_port}/a.jpg" for host in ("127.0.0.1", "localhost")]
    assert reasons(crawls.fetch(urls, allow_network=[]), urls) == ["private_address"] * 2
    assert not site.most_connections
    assert reasons(crawls.fetch(urls[:1]), urls[:1]) == [None]


def test_a_redirect_cannot_leave_the_allowed_network(site, new_site, crawls):
    inner = new_site()
    site.routes = {"/a.jpg": redirect(f"{inner.url}/a.jpg")}
    rows = crawls.fetch([f"{site.url}/a.jpg"], allow_network="127.0.0.1/32")
    assert reasons(rows, rows) == ["private_address"] and not inner.most_connections


def test_robots_rules_apply_to_our_name_and_after_redirects(site, new_site, crawls):
    other = new_site()
    site.routes = {
        "/robots.txt": b"\xef\xbb\xbfUser-agent: ImgLean\nDisallow: /no/\nAllow: /no/but\n"
        b"Disallow: /*.gif$\n\nUser-agent: *\nDisallow: /\nUser-agent: fast\nDisallow: /",
        "/hop.jpg": redirect("/no/2.jpg"),
    }
    other.routes = {"/hop.jpg": redirect(f"{site.url}/no/3.jpg")}
    paths = ("/yes.jpg", "/no/but.jpg", "/no/1.jpg", "/a.gif", "/x/../no/4.jpg", "/hop.jpg")
    urls = [*(site.url + path for path in paths), f"{other.url}/hop.jpg"]
    rows = crawls.fetch(urls, contact="me@fastmail.com")
    assert reasons(rows, urls) == [None, None, *["robots"] * 5]
    assert {seen.path for seen in site.asked()} == {"/yes.jpg", "/no/but.jpg", "/hop.jpg"}
    assert len(site.asked("robots.txt")) == 1
    assert "(me@fastmail.com)" in site.seen[0].headers["User-Agent"]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Answer(status=500), "robots_unreachable"),
        (Answer(status=429, headers={"Retry-After": 0}), "robots_unreachable"),
        (Answer(status=403), None),
        (Answer("<html><body>Welcome</body></html>"), None),
        (redirect("/robots.txt"), None),
        (Answer(b"#" * 499_000 + b"\nUser-agent: *\nDisallow: /\n" + b"#" * 10**6), "robots"),
    ],
    ids=["5xx", "429", "4xx", "page", "loop", "long"],
)
def test_robots_statuses(site, crawls, answer, reason):
    site.routes = {"/robots.txt": answer}
    rows = crawls.fetch(site.images(1), retries=0)
    assert reasons(rows, rows) == [reason] and bool(site.asked()) == (reason is None)


def test_robots_redirects_across_hosts_bind_the_first_and_keep_the_budget(new_site, crawls):
    main, *others = (new_site() for _ in range(13))
    main.routes = {"/rules": Answer(b"User-agent: *\nDisallow: /0", delay=0.1)}
    for number, other in enumerate(others):
        other.routes = {"/robots.txt": redirect(f"{main.url}/rules?{number}")}
    urls = [url for other in others for url in other.images(2)]
    assert reasons(crawls.fetch(urls), urls) == ["robots", None] * 12
    assert main.most_connections <= 4


def test_crawl_delay_spaces_requests(site, crawls):
    site.routes = {"/robots.txt": b"User-agent: *\nCrawl-delay: 0.3"}
    crawls.fetch(site.images(4))
    assert min(b.time - a.time for a, b in pairwise(site.seen)) > 0.2


def test_four_connections_to_a_host_across_workers_and_redirects(site, new_site, crawls):
    site.image_delay = 0.03
    urls = site.images(30)
    for number in range(6):
        front = new_site()
        front.routes = {f"/{n}.jpg": redirect(f"{site.url}/{number}-{n}.jpg") for n in range(8)}
        urls += front.images(8)
    assert reasons(crawls.fetch(urls), urls) == [None] * 78
    assert site.most_connections == 4


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (503, True)])
def test_retry_after_pauses_that_host_alone(site, new_site, crawls, status, as_date):
    def throttle_once(seen):
        if len(site.asked()) > 1:
            return Answer(jpeg())
        wait = formatdate(time.time() + 3, usegmt=True) if as_date else 2
        return Answer(status=status, headers={"Retry-After": wait})

    site.routes = {"/0.jpg": throttle_once}
    other = new_site()
    urls = site.images(3) + other.images(20)
    assert set(reasons(crawls.fetch(urls, connections_per_host=1), urls)) == {None}
    first, second, *_ = site.asked()
    assert second.time - first.time >= 1.9
    assert other.asked()[-1].time < second.time


def test_a_long_pause_is_stored_and_defers_the_host(site, crawls):
    site.routes = {
        "/0.jpg": in_turn(Answer(status=429, headers={"Retry-After": 3600}), Answer(jpeg()))
    }
    for _ in range(2):
        rows = crawls.fetch(site.images(5), connections_per_host=1)
        assert reasons(rows, rows) == ["deferred"] * 5
        assert len(site.asked()) == len(site.asked("robots.txt")) == 1
    assert any("Rerun after" in remark for remark in crawls.run.status().remarks)


@pytest.mark.parametrize(
    ("header", "refuses"),
    [
        ("NoAI", True),
        ("noai, max-image-preview:large", True),
        ("max-image-preview:none, noimageai", True),
        ("max-image-preview:none", False),
        ("unavailable_after: Friday, 25-Jun-2030 15:00:00 PST, noindex", True),
        ("imglean: none", True),
        ("googlebot: nofollow, noindex", False),
        ("googlebot: all, imglean: noimageindex", True),
        ("index, follow", False),
    ],
)
def test_robots_directives(header, refuses):
    assert bool(opt_out([header], [], [])) == refuses


def test_opt_outs_on_images(site, crawls):
    site.routes = {
        "/.well-known/tdmrep.json": [
            {"location": "/kept/open*", "tdm-reservation": 0},
            {"location": "/kept/", "tdm-reservation": 1},
        ],
        "/noai.jpg": Answer(jpeg(), headers={"X-Robots-Tag": "noai"}),
        "/usage.jpg": Answer(jpeg(), headers={"Content-Usage": "train-ai=n"}),
        "/header.jpg": Answer(jpeg(), headers={"TDM-Reservation": 1}),
        "/kept/lifted.jpg": Answer(jpeg(), headers={"tdm-reservation": 0}),
    }
    urls = [site.url + path for path in (*list(site.routes)[1:], "/kept/a.jpg", "/kept/open.jpg")]
    expected = ["noai", "noai", "tdm_reserved", None, "tdm_reserved", None]
    assert reasons(crawls.fetch(urls), urls) == expected
    assert [seen.method for seen in site.asked("/kept/a.jpg")] == ["HEAD"]


@pytest.mark.parametrize(
    ("meta", "reason"),
    [
        ('name="ROBOTS" content="NoImageAI"', "noai"),
        ('name="imglean" content="noindex"', "noai"),
        ('name="tdm-reservation" content="1"', "tdm_reserved"),
    ],
)
def test_a_page_opts_its_images_out(site, crawls, meta, reason):
    site.routes = {"/": f'<meta {meta}><img src="/a.jpg">'}
    rows = crawls.harvest("chair", seeds=[f"{site.url}/"])
    assert reasons(rows, rows) == [reason] and not site.asked()


def test_services_share_budgets_across_their_hosts():
    groups = [
        group_of(URL(f"https://{host}.wikimedia.org/")) for host in ("upload", "thumb", "commons")
    ]
    assert groups[0] == groups[1] != groups[2] == group_of(URL("https://en.wikipedia.org/"))
    budgets = Budgets(4, {"own api": (Budget(1), {"example.org"})})
    assert [budgets[group].connections for group in (groups[0], "example.org", "other.org")] == [
        2,
        3,
        4,
    ]


@pytest.mark.parametrize("contact", ["me", "a@b.org\r\nX-Evil: 1", "a@b.org) other/1 ("])
def test_a_contact_must_be_one_and_stay_text(contact):
    with pytest.raises(InputError, match="email address or a URL"):
        find_contact(contact)
