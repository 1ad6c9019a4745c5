import os
from itertools import count

import pytest
from hypothesis import settings

from cluster.engine import open_engine
from cluster.progress import Progress
from cluster.run.manifest import writing
from cluster.store import open_store
from crawler.frontier.driver import crawl_on
from crawler.harvest import Harvest, open_session
from crawler.keywords.names import Name
from crawler.lists import ListWork, store_list
from imglean import Run
from imglean.settings import resolve
from tests.support.sites import Site

# Tests of the neural models choose them. The rest, and the commands they start, need no download.
os.environ["IMGLEAN_MODELS"] = "classic"

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs workers or an S3 server is slow, whether or not it says so."""
    for item in items:
        if {"warm_engine", "minio_server", "nodes"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def no_personal_environment(monkeypatch):
    for name in ("IMGLEAN_CONTACT", "SERPER_API_KEY", "FLICKR_API_KEY", "SEARXNG_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def new_site():
    """Each call starts a server on a loopback address of its own, and so in its own group."""
    sites, numbers = [], count(1)

    def start(address=None, **options):
        try:
            sites.append(Site(address or f"127.0.0.{next(numbers)}", **options))
        except OSError:
            pytest.skip("needs more loopback addresses than 127.0.0.1")
        return sites[-1]

    yield start
    for site in sites:
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def warm_engine():
    with open_engine(2) as engine:
        yield engine


@pytest.fixture(scope="session")
def wordnet():
    from crawler.keywords.wordnet import open_wordnet

    return open_wordnet(download=False) or pytest.skip("WordNet is not installed")


class Crawls(Progress):
    """Real crawls into one run, on workers that are already up. Each gives its rows by source."""

    def __init__(self, location, engine):
        self.store, self.run, self.notes = open_store(location), Run(location), []
        self._engine = engine

    def note(self, message):
        self.notes.append(message)

    def fetch(self, urls, **options):
        rows = [url if isinstance(url, dict) else {"source": url} for url in urls]
        return self._crawl(options, False, lambda _: ListWork(store_list(self.store, rows)))

    def harvest(self, *names, seeds=(), **options):
        names = [Name(name, keywords=(name,)) if isinstance(name, str) else name for name in names]
        return self._crawl(options, not seeds, lambda crawl: Harvest(names, seeds, crawl, self))

    def _crawl(self, options, searches, make_work):
        usual = {
            "allow_network": "127.0.0.0/8",
            "contact": "me@example.org",
            "download_wordnet": False,
        }
        crawl = resolve({"crawl": usual | options}).crawl
        session = open_session(self.store, crawl, searches=searches)
        with writing(self.store, {}):
            self.summary = crawl_on(self._engine, session, make_work(crawl), self)
        return {row["source"]: row for row in self.run.rows()}


@pytest.fixture
def new_crawls(tmp_path, warm_engine):
    numbers = count()
    return lambda: Crawls(tmp_path / f"run{next(numbers)}", warm_engine)


@pytest.fixture
def crawls(new_crawls):
    return new_crawls()
