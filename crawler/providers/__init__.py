"""The search services. To add one, write its module and list its class here."""

from cluster.errors import InputError
from crawler.config import CrawlSettings
from crawler.providers.base import Provider
from crawler.providers.flickr import Flickr
from crawler.providers.inaturalist import INaturalist
from crawler.providers.mediawiki import (
    ArticlePosition,
    ArticleText,
    Commons,
    FileCredits,
    ListPage,
    Wikipedia,
)
from crawler.providers.openverse import Openverse
from crawler.providers.searxng import SearxngImages, SearxngWeb
from crawler.providers.serper import Serper

SOURCES: dict[str, type[Provider]] = {
    source.name: source
    for source in (
        Commons,
        Openverse,
        Wikipedia,
        SearxngImages,
        SearxngWeb,
        Serper,
        Flickr,
        INaturalist,
    )
}


def make_providers(settings: CrawlSettings, finds_places: bool = False) -> dict[str, Provider]:
    """The chosen sources, and the lookups that serve them."""
    for kind, given, known in (
        ("source", settings.sources, set(SOURCES)),
        ("entry in crawl.providers", settings.providers, {s.service for s in SOURCES.values()}),
    ):
        if unknown := [name for name in given if name not in known]:
            raise InputError(
                f"Unknown {kind} {unknown[0]!r}. Choose from {', '.join(sorted(known))}."
            )
    classes = [SOURCES[name] for name in settings.sources]
    if Wikipedia in classes:
        classes += [ArticleText, FileCredits, ListPage]
    if finds_places:
        classes.append(ArticlePosition)
    return {source.name: source(settings) for source in classes}
