"""The registry of search services. To add one, write its module and give it a line here.

The command line reads this for its help, so classes are named here and imported on use.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from cluster.errors import InputError

if TYPE_CHECKING:
    from crawler.config import CrawlSettings
    from crawler.providers.base import Provider

SOURCES = {
    "commons": "crawler.providers.mediawiki:Commons",
    "openverse": "crawler.providers.openverse:Openverse",
    "wikipedia": "crawler.providers.mediawiki:Wikipedia",
    "searxng": "crawler.providers.searxng:SearxngImages",
    "searxng-web": "crawler.providers.searxng:SearxngWeb",
    "serper": "crawler.providers.serper:Serper",
    "flickr": "crawler.providers.flickr:Flickr",
    "inaturalist": "crawler.providers.inaturalist:INaturalist",
}
CAPTIONS = "captions"  # A source too, but a list of the user's and no service.
DEFAULT_SOURCES = ("commons", "openverse", "wikipedia")
ENTRY_POINTS = "imglean.providers"


def make_providers(settings: "CrawlSettings", finds_places: bool = False) -> dict[str, "Provider"]:
    """The chosen sources and the lookups that serve them, by name. Raises `InputError`."""
    paths = _registry(settings)
    services = [source for source in settings.sources if source != CAPTIONS]
    for kind, given in (
        ("source", services),
        ("entry in crawl.providers", settings.providers),
    ):
        if unknown := [name for name in given if name not in paths]:
            choices = ", ".join(sorted([*paths, CAPTIONS]))
            raise InputError(f"Unknown {kind} {unknown[0]!r}. Choose from {choices}.")
    for name in settings.providers:
        if (service := _load(name, paths[name]).service) != name:
            raise InputError(f"{name} takes its settings from crawl.providers.{service}.")
    classes = [_load(name, paths[name]) for name in services]
    classes += [lookup for source in classes for lookup in source.lookups()]
    if finds_places:
        from crawler.providers.mediawiki import ArticlePosition

        classes.append(ArticlePosition)
    return {provider.name: provider(settings) for provider in classes}


def _registry(settings: "CrawlSettings") -> dict[str, str]:
    """Each source's class: from installed packages, from this one, then from the settings."""
    from importlib.metadata import entry_points

    installed = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)}
    configured = {name: own.plugin for name, own in settings.providers.items() if own.plugin}
    return installed | SOURCES | configured


def _load(name: str, path: str) -> "type[Provider]":
    from crawler.providers.base import Provider

    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The source {name!r} cannot be loaded from {path}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Provider)):
        raise InputError(f"{path} must be a subclass of crawler.providers.base.Provider.")
    if getattr(found, "name", None) != name:
        raise InputError(f"{path} is registered as {name!r}, so its `name` must be {name!r}.")
    return found
