"""Everything that a worker needs for one crawl."""

from dataclasses import dataclass, field

from cluster.store import Store
from crawler.config import CrawlSettings
from crawler.manners.budgets import Budget, Budgets, group_of
from crawler.messages import Pause
from crawler.providers.base import Provider


@dataclass(frozen=True)
class Session:
    store: Store
    settings: CrawlSettings
    providers: dict[str, Provider] = field(default_factory=dict)
    pauses: dict[str, Pause] = field(default_factory=dict)
    losses: int = 0  # Of workers, so far.

    @property
    def isolate(self) -> bool:
        """After repeated losses an image is the likely cause, so each is opened in quarantine."""
        return self.losses >= 2

    @property
    def budgets(self) -> Budgets:
        apis: dict[str, tuple[Budget, set[str]]] = {}
        for provider in self.providers.values():
            _, hosts = apis.setdefault(provider.group, (provider.budget, set()))
            hosts.add(group_of(provider.url))
        return Budgets(self.settings.connections_per_host, apis)
