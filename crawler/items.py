"""The items that pass through the item pipelines. A pipeline may change or drop them."""

from dataclasses import dataclass, field

from crawler.messages import Job, Result


@dataclass
class SearchItem:
    """One page of a provider's answer. `result["hits"]` lists its hits, as row columns."""

    job: Job
    provider: str
    query: str
    result: Result


@dataclass
class PageItem:
    """A web page, with its pictures in `result["pictures"]`, or a sitemap."""

    job: Job
    url: str
    result: Result


@dataclass
class ImageItem:
    """A downloaded image, before it is checked and stored."""

    job: Job
    url: str
    body: bytes = field(repr=False)


Item = SearchItem | PageItem | ImageItem
