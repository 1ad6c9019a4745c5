"""Everything that a worker needs for one crawl."""

from dataclasses import dataclass, field

from cluster.store import Store
from crawler.config import CrawlSettings
from crawler.messages import LogLengths, Pause
from crawler.politeness.budgets import Budget, Budgets, group_of
from crawler.providers.base import Provider


@dataclass(frozen=True)
class Session:
    """The driver sends this to each worker as a crawl starts."""

    store: Store
    settings: CrawlSettings
    providers: dict[str, Provider] = field(default_factory=dict)
    pauses: dict[str, Pause] = field(default_factory=dict)
    has_only_images: bool = False  # As its `Work` says.
    losses: int = 0  # Of workers, so far.
    # Set from a command's second round on. What has failed since then is not tried again.
    began: LogLengths | None = None

    @property
    def isolate(self) -> bool:
        """Whether to open images in a subprocess, as the likely cause of repeated losses."""
        return self.losses >= 2

    @property
    def budgets(self) -> Budgets:
        """Each group's budget. Providers that share a group keep to the lowest of their rates."""
        apis: dict[str, tuple[Budget, set[str]]] = {}
        for provider in sorted(self.providers.values(), key=lambda one: -one.budget.interval):
            _, hosts = apis.setdefault(provider.group, (provider.budget, set()))
            hosts.add(group_of(provider.url))
        return Budgets(self.settings.connections_per_host, apis)
