"""Search for names, or crawl from seed pages, until each name has its limit."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from crawler.config import CrawlSettings
from crawler.forecast import forecast
from crawler.frontier.driver import Work
from crawler.frontier.frontier import Frontier
from crawler.frontier.lanes import Lane, SearchLane, SeedLane
from crawler.frontier.plan import MAX_LANES, Plan
from crawler.frontier.summary import CrawlSummary
from crawler.keywords.names import Name, Queries, Vocabulary
from crawler.manners.identity import ContactNeeded, find_contact
from crawler.messages import Result
from crawler.providers import make_providers
from crawler.providers.base import Hit, Provider, Search, with_position
from crawler.providers.mediawiki import ArticlePosition, ArticleText
from crawler.session import Session
from crawler.urls import web_url
from processing.reasons import Reason, Refusal

_ACTIVE_SLOTS = 300_000  # Bounds the plans in memory.


def open_session(
    store: Store, settings: CrawlSettings, *, searches: bool, names: Sequence[Name] = ()
) -> Session:
    """Checks the contact, the keys and the sources, before anything is written or sent."""
    settings = settings.model_copy(update={"contact": find_contact(settings.contact)})
    finds_places = any(it.kind == "place" and it.position is None for it in names)
    providers = make_providers(settings, finds_places) if searches else {}
    if not settings.contact and any(provider.needs_contact for provider in providers.values()):
        raise ContactNeeded
    return Session(store, settings, providers)


class Expansion(Work):
    """Look each name up on Wikipedia, if that is a source, and settle its queries."""

    stage = "choosing keywords"

    def __init__(self, names: Sequence[Name], vocabulary: Vocabulary) -> None:
        self._names, self._vocabulary = names, vocabulary
        self.queries: list[Queries] = []

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier, self._summary = frontier, summary
        self.queries = []
        frontier.on_answer = self.record_failure
        for name in self._names:
            self._article(name)

    def feed(self) -> bool:
        if len(self.queries) == len(self._names):
            return False
        name = self._names[len(self.queries)]
        if (answer := self._article(name)) is None:
            return False
        hit: Hit = next(iter(answer.get("hits", [])), {})
        if "lat" in hit:
            name = replace(name, position=(hit["lat"], hit["lon"]))
        self.queries.append(self._vocabulary.queries(name, hit.get("article")))
        return True

    def counts(self) -> tuple[int, int]:
        return len(self.queries), len(self._names)

    def record_failure(self, key: str, result: Result) -> None:
        if "reason" not in result:
            return
        if key.startswith("page "):
            failures = self._summary.page_failures
            failures[result["reason"]] = failures.get(result["reason"], 0) + 1
        else:
            why = f"{result['reason']} ({result['detail']})"
            self._summary.provider_failures.setdefault(Search.from_key(key).provider, why)

    def _article(self, name: Name) -> Result | None:
        is_unplaced = name.kind == "place" and name.position is None
        lookup = self._frontier.session.providers.get(
            (ArticlePosition if is_unplaced else ArticleText).name
        )
        if lookup is None or not (is_unplaced or self._vocabulary.can_expand(name)):
            return {}
        return self._frontier.search(lookup.search(name.text), 0)[1]


class Harvest(Work):
    def __init__(
        self,
        names: Sequence[Name],
        seed_urls: Sequence[str],
        settings: CrawlSettings,
        progress: Progress,
    ) -> None:
        _check_seeds(seed_urls)
        self._names, self._seed_urls, self._progress = names, seed_urls, progress
        self._limit = settings.limit
        vocabulary = Vocabulary([] if seed_urls else names, settings, progress)
        self._expansion = Expansion(names, vocabulary)
        self._stored: dict[str, int] = {}

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier, self._summary = frontier, summary
        self.stage = Expansion.stage
        self._expansion.begin(frontier, summary)
        self._plans: dict[str, Plan] = {}
        self._subscribers: dict[str, list[Plan]] = {}
        self._turns: deque[tuple[Queries, int]] = deque()
        self._touched: dict[str, None] = {}
        self._stored, self._shortfall = {}, 0
        summary.limits |= {name.text: self._limit for name in self._names}
        frontier.on_answer, frontier.on_row = self._answered, self._row_finished

    def feed(self) -> bool:
        # Searches start once all names have their queries, so that quotas go round fairly.
        if self.stage == Expansion.stage:
            if self._expansion.feed():
                return True
            if len(self._expansion.queries) < len(self._names):
                return False
            self._schedule()
        self._retire()
        if not self._turns:
            return False
        # Plans start in bulk, for the same reason: no search leaves until they all have queued.
        started = False
        while self._turns and self._has_room_for(*self._turns[0]):
            queries, limit = self._turns.popleft()
            about = {"name": queries.name} | (
                {"creator": queries.name} if queries.kind == "creator" else {}
            )
            plan = Plan(self._frontier, about, self._lanes(queries), limit, self._subscribe)
            self._plans[plan.name], self._touched[plan.name] = plan, None
            plan.advance()
            started = True
        return started

    def counts(self) -> tuple[int, int]:
        if self.stage == Expansion.stage:
            return self._expansion.counts()
        return self._done, len(self._names) * self._limit - self._shortfall

    def _schedule(self) -> None:
        self.stage, self._done = Work.stage, 0
        names = self._expansion.queries
        if sources := self._sources():
            notices = dict.fromkeys(source.notice for source in sources if source.notice)
            for remark in (*notices, *forecast(names, sources, self._limit)):
                self._progress.note(remark)
            for it in names:
                if it.kind == "place" and not (
                    it.position and any(s.searches_near for s in sources)
                ):
                    cause = (
                        "No source searches by position"
                        if it.position
                        else "Wikipedia gives no position"
                    )
                    self._progress.note(f"{cause}, so {it.name!r} is searched by name alone.")
        # If not all plans fit at once, each name first gets a share that does.
        share = max(_ACTIVE_SLOTS // len(names), 1)
        limits = [share, self._limit] if share < self._limit else [self._limit]
        self._turns.extend((queries, limit) for limit in limits for queries in names)

    def _has_room_for(self, queries: Queries, limit: int) -> bool:
        return queries.name not in self._plans and (
            not self._plans or (len(self._plans) + 1) * limit <= _ACTIVE_SLOTS
        )

    def _retire(self) -> None:
        touched, self._touched = self._touched, {}
        for name in touched:
            plan = self._plans[name]
            stored = min(plan.stored, self._limit)
            self._done += stored - self._stored.get(name, 0)
            self._stored[name] = stored
            if plan.is_done:
                del self._plans[name]
                self._shortfall += self._limit - stored if plan.limit == self._limit else 0

    def _sources(self) -> list[Provider]:
        session = self._frontier.session
        modes = set(session.settings.modes)
        return [
            provider
            for name in session.settings.sources
            if (provider := session.providers.get(name))
            and modes & ({"page"} if provider.finds == "pages" else {"image", "neighbour"})
        ]

    def _lanes(self, queries: Queries) -> list[Lane]:
        if self._seed_urls:
            return [SeedLane(self._frontier, url) for url in self._seed_urls]
        sources, texts = self._sources(), queries.queries
        if queries.position and (placing := [it for it in sources if it.searches_near]):
            sources, texts = placing, [with_position(it, queries.position) for it in texts]
        return [
            SearchLane(self._frontier, source, query)
            for number, query in enumerate(texts)
            for source in sources
            if number == 0 or source.takes_keywords
        ]

    def _subscribe(self, key: str, plan: Plan) -> None:
        self._subscribers.setdefault(key, []).append(plan)

    def _answered(self, key: str, result: Result) -> None:
        known = set(self._summary.provider_failures)
        self._expansion.record_failure(key, result)
        for provider in self._summary.provider_failures.keys() - known:
            self._progress.note(f"{provider} failed: {self._summary.provider_failures[provider]}")
        if result.get("reason") and key.removeprefix("page ") in self._seed_urls:
            why = Refusal(Reason(result["reason"]), result["detail"] or "")
            self._progress.note(f"The seed {key} was not read: {why.reason} ({why})")
        for plan in self._subscribers.pop(key, ()):
            self._touched[plan.name] = None
            plan.answered(key)

    def _row_finished(self, row: Row) -> None:
        if plan := self._plans.get(row["name"]):
            self._touched[plan.name] = None
            plan.row_finished(row)


def _check_seeds(seed_urls: Sequence[str]) -> None:
    if len(seed_urls) > MAX_LANES:
        raise InputError(f"A crawl takes at most {MAX_LANES} seed URLs.")
    for url in seed_urls:
        try:
            web_url(url)
        except Refusal:
            raise InputError(f"The seed {url!r} is not an http or https URL.") from None
