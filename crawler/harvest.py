"""Search for names, or crawl from seed pages, until each name has its limit."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from crawler.config import CrawlSettings
from crawler.forecast import forecast
from crawler.frontier.captions import CaptionStream, Shortlists
from crawler.frontier.driver import Work
from crawler.frontier.frontier import Frontier
from crawler.frontier.network import proxy_advice
from crawler.frontier.plan import MAX_STREAMS, Plan
from crawler.frontier.rounds import Round, RoundEnd
from crawler.frontier.searches import SearchStream
from crawler.frontier.seeds import SeedStream
from crawler.frontier.streams import CandidateStream, Subject
from crawler.frontier.summary import CrawlSummary
from crawler.keywords.lookup import Expansion
from crawler.keywords.names import Name, Queries
from crawler.keywords.vocabulary import Vocabulary
from crawler.messages import Result
from crawler.politeness.identity import ContactNeeded, find_contact, is_example
from crawler.providers import make_providers
from crawler.providers.base import Provider, with_position
from crawler.session import Session
from crawler.urls import web_url
from processing.reasons import Reason, Refusal

_ACTIVE_SLOTS = 300_000  # Bounds the plans in memory.
_UNUSABLE_RESULTS = 5  # A source is named if it gives this many results, and no image.


def open_session(
    store: Store, settings: CrawlSettings, *, searches: bool, names: Sequence[Name] = ()
) -> Session:
    """A crawl's session. The contact, keys and sources are checked before anything is sent."""
    settings = settings.model_copy(update={"contact": find_contact(settings.contact)})
    finds_places = any(name.kind == "place" and name.position is None for name in names)
    providers = make_providers(settings, finds_places) if searches else {}
    if not settings.contact and any(provider.needs_contact for provider in providers.values()):
        raise ContactNeeded
    is_public = any(provider.is_public_service for provider in providers.values())
    if settings.contact and is_public and is_example(settings.contact):
        raise ContactNeeded(settings.contact)
    return Session(store, settings, providers)


class Harvest(Work):
    """Settles each name's queries, and then runs a `Plan` for each name."""

    def __init__(
        self,
        names: Sequence[Name],
        seed_urls: Sequence[str],
        settings: CrawlSettings,
        progress: Progress,
        max_failures: int | None = None,
    ) -> None:
        """A name is given up after `max_failures` candidates: by default, 3 x limit + 100."""
        _check_seeds(seed_urls)
        self._names, self._seed_urls, self._progress = names, seed_urls, progress
        self._limit, self._max_failures = settings.limit, max_failures
        self._vocabulary = Vocabulary([] if seed_urls else names, settings, progress)
        self._expansion = Expansion(names, self._vocabulary)
        self._rounds: Mapping[str, Round] = {name.text: Round(self._limit) for name in names}
        self._want: int | None = None
        self._reasons: dict[str, Counter[str | None]] = defaultdict(Counter)  # By provider.
        self.ends: dict[str, RoundEnd] = {}  # Of each name's latest round, if they are set.
        self.shortlists: Shortlists | None = None  # Set it to search a caption list too.

    def keywords(self, name: Name) -> list[str]:
        """Those of the name's queries that are known before anything is asked of the web."""
        return self._vocabulary.queries(name).queries

    def set_rounds(self, rounds: Mapping[str, Round], want: int) -> None:
        """Make the next crawl one round for each of these names, which aim at `want` kept."""
        self._rounds, self._want = rounds, want

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier, self._summary = frontier, summary
        self.stage = Expansion.stage
        self._is_first_round = frontier.session.began is None
        if self._is_first_round:
            self._expansion.begin(frontier, summary)
        else:
            self.stage = Work.stage
        self._plans: dict[str, Plan] = {}
        self._subscribers: dict[str, list[Plan]] = {}
        self._turns: deque[tuple[Queries, int]] = deque()
        self._touched: dict[str, None] = {}
        self._stored: dict[str, int] = {}
        self._done, self._total = 0, sum(planned.limit for planned in self._rounds.values())
        self._forecast: list[str] = []
        summary.limits |= {name.text: self._limit for name in self._names}
        for name in self._names:
            summary.wanted.pop(name.text, None)
            summary.wanted |= {name.text: self._want} if self._want else {}
        frontier.on_answer, frontier.on_row = self._answered, self._row_finished
        if not self._is_first_round:
            self._schedule()

    def feed(self) -> bool:
        # Searches start once all names have their queries, so that quotas go round fairly.
        if self.stage == Expansion.stage:
            if self._expansion.feed():
                return True
            if len(self._expansion.queries) < len(self._names):
                return False
            self._announce()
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
            streams, this_round = self._streams(queries), self._rounds[queries.name]
            failures = self._max_failures or 3 * (self._limit if self._want else limit) + 100
            this_round = replace(this_round, limit=limit)
            plan = Plan(self._frontier, about, streams, this_round, failures, self._subscribe)
            self._plans[plan.name], self._touched[plan.name] = plan, None
            plan.advance()
            started = True
        return started

    def counts(self) -> tuple[int, int]:
        if self.stage == Expansion.stage:
            return self._expansion.counts()
        return self._done, self._total

    def finish(self) -> None:
        for provider, reasons in self._reasons.items():
            if reasons.total() >= _UNUSABLE_RESULTS and None not in reasons:
                reason, _ = reasons.most_common(1)[0]
                why = f"none of its {reasons.total():,} results was usable (mostly {reason})"
                self._summary.provider_failures.setdefault(provider, why)
            elif self._summary.provider_failures.get(provider, "").startswith("none of its"):
                del self._summary.provider_failures[provider]  # A later round has found one.

    def _announce(self) -> None:
        names = self._expansion.queries
        if sources := self._sources():
            for notice in dict.fromkeys(source.notice for source in sources if source.notice):
                self._progress.note(notice)
            # It is held back until a search has succeeded: with no network it would mislead.
            self._forecast = forecast(names, sources, self._want or self._limit)
            searches_near = any(source.searches_near for source in sources)
            for place in names:
                if place.kind == "place" and not (place.position and searches_near):
                    cause = (
                        "No source searches by position"
                        if place.position
                        else "Wikipedia gives no position"
                    )
                    self._progress.note(f"{cause}, so {place.name!r} is searched by name alone.")

    def _schedule(self) -> None:
        self.stage = Work.stage
        turns = [
            (queries, self._rounds[queries.name].limit)
            for queries in self._expansion.queries
            if queries.name in self._rounds
        ]
        # If not all plans fit at once, each name first gets a share that does.
        share = max(_ACTIVE_SLOTS // len(turns), 1)
        self._turns.extend((queries, share) for queries, limit in turns if share < limit)
        self._turns.extend(turns)

    def _has_room_for(self, queries: Queries, limit: int) -> bool:
        return queries.name not in self._plans and (
            not self._plans or (len(self._plans) + 1) * limit <= _ACTIVE_SLOTS
        )

    def _retire(self) -> None:
        touched, self._touched = self._touched, {}
        for name in touched:
            plan, limit = self._plans[name], self._rounds[name].limit
            stored = min(plan.stored, limit)
            self._done += stored - self._stored.get(name, 0)
            self._stored[name] = stored
            if plan.is_done:
                del self._plans[name]
                self._total -= limit - stored if plan.limit == limit else 0
                if self._want:
                    self.ends[name] = plan.end()

    def _sources(self) -> list[Provider]:
        session = self._frontier.session
        modes = set(session.settings.modes)
        return [
            provider
            for name in session.settings.sources
            if (provider := session.providers.get(name))
            and modes & ({"page"} if provider.finds == "pages" else {"image", "neighbour"})
        ]

    def _streams(self, queries: Queries) -> list[CandidateStream]:
        frontier, subject = self._frontier, Subject(queries.name, queries.queries)
        if self._seed_urls:
            return [SeedStream(frontier, subject, url) for url in self._seed_urls]
        sources, texts = self._sources(), queries.queries
        if queries.position and (near := [source for source in sources if source.searches_near]):
            sources, texts = near, [with_position(text, queries.position) for text in texts]
        first, *related = texts
        bare = queries.name if queries.is_expanded else first
        own = [source.search(first if source.takes_keywords else bare) for source in sources]
        own += [search for source in sources for search in source.subject_searches(queries)]
        others = [
            source.search(text) for text in related for source in sources if source.takes_keywords
        ]
        # However many related queries there are, together they get what the name's own gets.
        stride = len(related) if queries.is_expanded else 1
        is_on_topic = partial(self._vocabulary.is_on_topic, queries)
        streams: list[CandidateStream] = [
            *(SearchStream(frontier, subject, search, 1, is_on_topic) for search in own),
            *(SearchStream(frontier, subject, search, stride, is_on_topic) for search in others),
        ]
        if self.shortlists:
            streams.append(CaptionStream(frontier, subject, queries.name, self.shortlists))
        return streams

    def _subscribe(self, key: str, plan: Plan) -> None:
        self._subscribers.setdefault(key, []).append(plan)

    def _answered(self, key: str, result: Result) -> None:
        while self._forecast and "hits" in result:
            self._progress.note(self._forecast.pop(0))
        known = set(self._summary.provider_failures)
        self._summary.record_failure(key, result)
        for provider in self._summary.provider_failures.keys() - known:
            advice = proxy_advice(result["reason"], self._frontier.session.settings)
            why = self._summary.provider_failures[provider]
            self._progress.note(f"{provider} failed: {why}{advice and '.'}{advice}")
        if result.get("reason") and key.removeprefix("page ") in self._seed_urls:
            cause = Refusal(Reason(result["reason"]), result["detail"] or "")
            self._progress.note(
                f"The seed {key.removeprefix('page ')} was not read: {cause.reason} ({cause})"
            )
        for plan in self._subscribers.pop(key, ()):
            self._touched[plan.name] = None
            plan.answered(key)

    def _row_finished(self, row: Row) -> None:
        if not self._seed_urls and row.get("reason") != Reason.DEFERRED:
            self._reasons[row["provider"]][row.get("reason")] += 1
        if plan := self._plans.get(row["name"]):
            self._touched[plan.name] = None
            plan.row_finished(row)


def _check_seeds(seed_urls: Sequence[str]) -> None:
    if len(seed_urls) > MAX_STREAMS:
        raise InputError(f"A crawl takes at most {MAX_STREAMS} seed URLs.")
    for url in seed_urls:
        try:
            web_url(url)
        except Refusal:
            raise InputError(f"The seed {url!r} is not an http or https URL.") from None
