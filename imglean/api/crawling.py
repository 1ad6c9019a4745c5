"""The methods of `Run` that use the network."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from cluster.engine import Engine
from cluster.errors import ImgleanError, InputError
from crawler.config import MAX_LIMIT, CrawlSettings
from crawler.keywords.names import Kind, Name, Queries
from crawler.providers import CAPTIONS
from imglean.api.processing import ProcessingMethods, check_stage
from imglean.dataset.kinds import record_kinds
from imglean.paths import Location
from imglean.settings import Settings, merged, resolve

if TYPE_CHECKING:
    from crawler.frontier.driver import Work
    from crawler.session import Session
    from imglean.audit.excluding import Locations
    from imglean.dataset.status import Status
    from imglean.doctor import Check

_DOWNLOADS_FOR_EACH_WANTED = 10  # The cap, if none is given.


class CrawlingMethods(ProcessingMethods):
    """Searching, downloading, and checking that they work."""

    def harvest(
        self,
        names: Iterable[str | Name],
        *,
        want: int | None = None,
        kind: Kind = "object",
        seed_urls: Sequence[str] = (),
        captions: Location | None = None,
        columns: Mapping[str, str] | None = None,
        until: str | None = "shapes",
        refit: bool = False,
        exclude: "Locations" = (),
    ) -> "Status":
        """Search for the names and download their images, then process them up to `until`.

        With `want`, it goes on until each name has so many kept pictures. A `crawl.limit` that
        was given to this `Run` then caps each name's downloads. `captions` is a list of URLs and
        captions to search, and `columns` maps fields to that list's own headings. `exclude` is as
        in `process`.
        """
        from crawler.harvest import Harvest, open_session
        from crawler.worker import warm_up
        from imglean.captions.source import CaptionSource
        from imglean.dataset.results import name_summaries
        from imglean.inputs.meanings import given_meanings, with_meanings
        from imglean.inputs.names import checked_names
        from imglean.rounds import harvest_in_rounds

        check_stage(until or "shapes")
        settings = self._settings(may_be_new=True, processes=bool(until))
        crawl = settings.crawl if want is None else self._with_cap(settings.crawl, want, until)
        crawl = self._with_captions(crawl, captions, columns, seed_urls)
        caption_list = None if captions is None else CaptionSource(captions, columns)
        names = checked_names(names, kind)
        download_wordnet = settings.crawl.download_wordnet
        meanings = given_meanings(with_meanings(names), download_wordnet=download_wordnet)
        session = open_session(self._store, crawl, searches=not seed_urls, names=names)
        with self._engine() as engine:
            warm_up(engine)
            work = Harvest(names, seed_urls, crawl, self._progress)
            exclusions = self._exclusions(engine, exclude)
            with self._writing(settings, engine):
                exclusions.record(self._store)
                record_kinds(self._store, {name.text: name.kind for name in names})
                meanings.record(self._store)
                if caption_list:
                    min_side = settings.model_dump()["filter"]["min_side"]
                    work.shortlists = caption_list.search(
                        engine, session, names, work.keywords, min_side, self._progress
                    )
                step = "rank" if want and until != "filter" else until  # Outlines come at the end.
                download = partial(self._download, engine, work, settings, step)
                if want and step:
                    texts = [name.text for name in names]
                    # Shared models that rest on these names alone are kept in step with the rounds.
                    relearns = refit or name_summaries(self._store).keys() <= set(texts)
                    judge = partial(self._process, engine, settings, step, relearns)
                    harvest_in_rounds(session, work, texts, want, download, judge, self._progress)
                else:
                    download(session)
                if until:
                    self._process(engine, settings, until, refit)
        return self.status()

    def _download(
        self,
        engine: Engine,
        work: "Work",
        settings: Settings,
        until: str | None,
        session: "Session",
    ) -> None:
        """Crawl. On one machine, the images are meanwhile measured for the steps up to `until`."""
        from crawler.frontier.driver import crawl_on
        from imglean.overlap import measuring_ahead

        with (
            measuring_ahead(self._store, settings, until, self._workers, self._progress)
            if until and self._cluster is None
            else nullcontext()
        ):
            crawl_on(engine, session, work, self._progress)

    def _is_given(self, crawl_setting: str) -> bool:
        """Whether it was given to this `Run`, and is neither the run's own nor a default."""
        return crawl_setting in merged(self._overrides).get("crawl", {})

    def _with_captions(
        self,
        crawl: CrawlSettings,
        captions: Location | None,
        columns: Mapping[str, str] | None,
        seed_urls: Sequence[str],
    ) -> CrawlSettings:
        """The settings with a caption list as their only source, unless others are given."""
        if captions is None:
            if columns or (CAPTIONS in crawl.sources and not seed_urls):
                needs = "--column" if columns else "The source `captions`"
                raise InputError(f"{needs} needs a list of captions. Give it with --captions PATH.")
            return crawl
        if seed_urls:
            raise InputError("Give either --seed-url or --captions, not both.")
        if self._is_given("sources") or CAPTIONS in crawl.sources:
            return crawl
        return crawl.model_copy(update={"sources": (CAPTIONS,)})

    def _with_cap(self, crawl: CrawlSettings, want: int, until: str | None) -> CrawlSettings:
        """The settings with the cap on downloads that goes with `want`."""
        if not (isinstance(want, int) and 1 <= want <= MAX_LIMIT):
            raise InputError(
                f"--want must be a whole number from 1 to {MAX_LIMIT:,}, not {want!r}."
            )
        if not until:
            raise InputError("`want` counts kept pictures, so `until` cannot be None.")
        if not self._is_given("limit"):
            cap = min(max(crawl.limit, _DOWNLOADS_FOR_EACH_WANTED * want), MAX_LIMIT)
            return crawl.model_copy(update={"limit": cap})
        if crawl.limit < want:
            raise InputError(
                f"--limit caps the downloads, so {crawl.limit:,} cannot give the {want:,} "
                "pictures of --want. Raise the limit, or leave it out."
            )
        return crawl

    def crawl(
        self,
        names: Iterable[str | Name],
        *,
        kind: Kind = "object",
        seed_urls: Sequence[str] = (),
        captions: Location | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> "Status":
        """Download only."""
        return self.harvest(
            names, kind=kind, seed_urls=seed_urls, captions=captions, columns=columns, until=None
        )

    def demo(
        self,
        images: Location | None = None,
        *,
        names: Iterable[str | Name] = (),
        want: int | None = None,
        until: str = "shapes",
        refit: bool = False,
    ) -> "Status":
        """Harvest a generated web on loopback, which can serve a folder's photos."""
        from imglean.demo.hosting import hosted_demo
        from imglean.inputs.names import checked_names

        texts = [name.text for name in checked_names(names)] if names else []
        with hosted_demo(
            self._store.location, None if images is None else Path(images), texts
        ) as web:
            pointed = copy(self)
            cap = {"crawl.limit": max(web.settings["crawl"]["limit"], min(want or 0, MAX_LIMIT))}
            pointed._overrides = merged(web.settings, cap, self._overrides)
            return pointed.harvest(web.names, want=want, until=until, refit=refit)

    def queries(self, names: Iterable[str | Name], *, kind: Kind = "object") -> list[Queries]:
        """The senses and queries that a harvest would use. The run is not written to."""
        from crawler.keywords.lookup import Expansion
        from crawler.keywords.vocabulary import Vocabulary
        from crawler.lookups import Lookups
        from crawler.politeness.identity import ContactNeeded
        from imglean.inputs.names import checked_names

        settings, names = self._settings(may_be_new=True).crawl, checked_names(names, kind)
        work = Expansion(names, vocabulary := Vocabulary(names, settings, self._progress))
        try:
            with Lookups(settings, self._progress, names) as lookups:
                for remark in lookups.run(work).remarks():
                    self._progress.note(remark)
        except ContactNeeded as needed:
            self._progress.note(f"Wikipedia's keywords are left out. {needed}")
            return [vocabulary.queries(name) for name in names]
        return work.queries

    def doctor(self, on_check: "Callable[[Check], None] | None" = None) -> "list[Check]":
        """Check the store, the models and the install, and try each source with one real download.

        `on_check` gets each result as it comes. Nothing is added to the run.
        """
        from imglean.doctor import run_checks

        try:
            settings = self._settings(may_be_new=True)
        except ImgleanError:  # The store's check reports its faults. A wrong setting raises again.
            settings = resolve(self._overrides)
        checks = []
        for check in run_checks(self._store, settings, self._engine, self._progress):
            checks.append(check)
            if on_check:
                on_check(check)
        return checks

    def wikipedia_names(self, page: str) -> list[str]:
        """The names on a list page, given by its title or URL. The run is not written to."""
        from crawler.keywords.list_pages import page_title
        from crawler.lookups import Lookups

        settings, (title, language) = self._settings(may_be_new=True).crawl, page_title(page)
        asked = {"sources": ("wikipedia",), "language": language or settings.language}
        with Lookups(settings.model_copy(update=asked), self._progress) as lookups:
            names = [hit["name"] for hit in lookups.hits("wikipedia-list", title)]
        if not names:
            raise InputError(f"Wikipedia has no page {title!r} that lists names.")
        return names

    def fetch(
        self,
        urls: Location,
        *,
        url_column: str | None = None,
        caption_column: str | None = None,
        columns: Mapping[str, str] | None = None,
        exclude: "Locations" = (),
    ) -> "Status":
        """Download a list of URLs. `columns` maps fields to the list's own headings.

        `exclude` is as in `process`. A run's exclusions are applied once the downloads end.
        """
        settings = self._settings(may_be_new=True)
        with self._engine() as engine:
            from crawler.worker import DOWNLOAD_MODULES, warm_up

            warm_up(engine, DOWNLOAD_MODULES)
            from crawler.frontier.driver import crawl_on
            from crawler.harvest import open_session
            from crawler.lists import ListWork, store_list
            from imglean.inputs.catalogues import read_url_list
            from imglean.inputs.columns import checked_columns

            session = open_session(self._store, settings.crawl, searches=False)
            given = {"url": url_column, "caption": caption_column, **(columns or {})}
            rows = read_url_list(Path(urls), checked_columns(given), self._progress.note)
            rows = chain([next(rows)], rows)  # A wrong file is refused before a run is made.
            exclusions = self._exclusions(engine, exclude)
            with self._writing(settings, engine):
                exclusions.record(self._store)
                crawl_on(engine, session, ListWork(store_list(self._store, rows)), self._progress)
                self._drop_excluded(engine, settings)
        return self.status()
