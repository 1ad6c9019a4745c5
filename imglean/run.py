"""A run, and everything that can be done to one. The command line is a thin layer over this."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from cluster.engine import Engine, open_engine
from cluster.errors import InputError, check_choice
from cluster.progress import Progress
from cluster.run.manifest import read_settings, writing
from cluster.store import open_store
from crawler.keywords.names import Kind, Name, Queries
from imglean.kinds import record_kinds
from imglean.paths import Location
from imglean.settings import Settings, merged, resolve
from imglean.stages.models import fetch_networks, has_neural_extra, uses_neural
from processing.neural.names import DINO, NETWORKS
from processing.reasons import Refusal

if TYPE_CHECKING:
    import pyarrow as pa

    from imglean.identification.answers import Identification
    from imglean.identification.building import IndexSummary
    from imglean.inputs.pictures import Paths
    from imglean.review.server import ReviewServer
    from imglean.shapes.finding import Sightings
    from imglean.similarity import Similar
    from imglean.status import Status


class Run:
    """A folder or `s3://` prefix that holds images and all that is known of them.

    `settings` are nested or dotted keys, and override those kept in the run. `cluster` is the
    address of a Ray cluster to work on.
    """

    # Each method imports what it needs, so that a command loads no more than it uses.

    def __init__(
        self,
        location: Location,
        settings: Mapping[str, Any] | None = None,
        *,
        workers: int | None = None,
        cluster: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._store = open_store(location)
        self._overrides = settings or {}
        self._workers, self._cluster = workers, cluster
        self._progress = progress or Progress()

    def harvest(
        self,
        names: Iterable[str | Name],
        *,
        kind: Kind = "object",
        seed_urls: Sequence[str] = (),
        until: str | None = "shapes",
        refit: bool = False,
    ) -> "Status":
        """Search for the names and download their images, then process them up to `until`."""
        from crawler.frontier.driver import crawl_on
        from crawler.harvest import Harvest, open_session
        from crawler.worker import warm_up
        from imglean.inputs.names import checked_names

        _check_stage(until or "shapes")
        settings = self._settings(may_be_new=True, processes=bool(until))
        names = checked_names(names, kind)
        session = open_session(self._store, settings.crawl, searches=not seed_urls, names=names)
        with self._engine(settings if until else None) as engine:
            warm_up(engine)
            work = Harvest(names, seed_urls, settings.crawl, self._progress)
            with self._writing(settings, engine):
                record_kinds(self._store, {name.text: name.kind for name in names})
                crawl_on(engine, session, work, self._progress)
                if until:
                    self._process(engine, settings, until, refit)
        return self.status()

    def crawl(
        self, names: Iterable[str | Name], *, kind: Kind = "object", seed_urls: Sequence[str] = ()
    ) -> "Status":
        """Download only."""
        return self.harvest(names, kind=kind, seed_urls=seed_urls, until=None)

    def demo(
        self,
        images: Location | None = None,
        *,
        names: Iterable[str | Name] = (),
        until: str = "shapes",
        refit: bool = False,
    ) -> "Status":
        """Harvest a generated web on loopback, which can serve a folder's photos."""
        from imglean.demo.hosting import hosted_demo
        from imglean.inputs.names import checked_names

        texts = [it.text for it in checked_names(names)] if names else []
        with hosted_demo(
            self._store.location, None if images is None else Path(images), texts
        ) as web:
            pointed = copy(self)
            pointed._overrides = merged(web.settings, self._overrides)
            return pointed.harvest(web.names, until=until, refit=refit)

    def queries(self, names: Iterable[str | Name], *, kind: Kind = "object") -> list[Queries]:
        """The senses and queries that a harvest would use. The run is not written to."""
        from crawler.harvest import Expansion
        from crawler.keywords.names import Vocabulary
        from crawler.lookups import Lookups
        from crawler.manners.identity import ContactNeeded
        from imglean.inputs.names import checked_names

        settings, names = self._settings(may_be_new=True).crawl, checked_names(names, kind)
        work = Expansion(names, vocabulary := Vocabulary(names, settings, self._progress))
        try:
            with Lookups(settings, self._progress, names) as lookups:
                for remark in lookups.run(work).remarks():
                    self._progress.note(remark)
        except ContactNeeded as needed:
            self._progress.note(f"Wikipedia's keywords are left out. {needed}")
            return [vocabulary.queries(name, None) for name in names]
        return work.queries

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
        self, urls: Location, *, url_column: str | None = None, caption_column: str | None = None
    ) -> "Status":
        """Download a list of URLs."""
        settings = self._settings(may_be_new=True)
        with self._engine() as engine:
            from crawler.worker import warm_up

            warm_up(engine)
            from crawler.frontier.driver import crawl_on
            from crawler.harvest import open_session
            from crawler.lists import ListWork, store_list
            from imglean.inputs.catalogues import read_url_list

            session = open_session(self._store, settings.crawl, searches=False)
            given = {"source": url_column, "caption": caption_column}
            rows = read_url_list(Path(urls), {key: it for key, it in given.items() if it})
            rows = chain([next(rows)], rows)  # A wrong file is refused before a run is made.
            with self._writing(settings, engine):
                crawl_on(engine, session, ListWork(store_list(self._store, rows)), self._progress)
        return self.status()

    def add(self, path: Location, *, curated: bool = False, kind: Kind = "object") -> "Status":
        """Take in a folder whose subfolders are names, or a table with a column `path`."""
        from imglean.adding import add_files
        from imglean.inputs.folders import local_images

        check_choice("kind", kind, get_args(Kind))
        settings = self._settings(may_be_new=True)
        files = [
            (file, row | {"curated": curated or None}) for file, row in local_images(Path(path))
        ]
        if not files:
            raise InputError(f"{path} holds no images.")
        with writing(self._store, settings.model_dump(mode="json")):
            record_kinds(
                self._store, {str(row["name"]): kind for _, row in files if row.get("name")}
            )
            add_files(self._store, files, settings.crawl.max_pixels, self._progress)
        return self.status()

    def process(self, *, until: str = "shapes", refit: bool = False) -> "Status":
        """Filter, rank and find shapes, and write the report. Finished work is not repeated."""
        _check_stage(until)
        settings = self._settings(processes=True)
        with self._engine(settings) as engine, self._writing(settings, engine):
            self._process(engine, settings, until, refit)
        return self.status()

    def status(self) -> "Status":
        from imglean.status import read_status

        read_settings(self._store)
        return read_status(self._store)

    def rows(self, table: str = "images") -> Iterator[dict[str, Any]]:
        """The rows of `images`, `prototypes` or `pages`."""
        from imglean.tables import TABLES

        check_choice("table", table, TABLES)
        read_settings(self._store)
        return TABLES[table](self._store)

    def table(self, name: str = "images") -> "pa.Table":
        """The same as one Arrow table."""
        from imglean.tables import TABLES, arrow_table

        check_choice("table", name, TABLES)
        read_settings(self._store)
        return arrow_table(self._store, name)

    def label(self, name: str | None, ids: str | Iterable[str], accepted: bool | None) -> None:
        """Accept or reject a name's images, or with None take their labels back.

        Tables and exports follow at once. `process` ranks the other images by the labels.
        """
        from imglean.labels import append_labels
        from imglean.results import unlabelled_tables

        read_settings(self._store)
        ids = [ids] if isinstance(ids, str) else list(ids)
        tables = unlabelled_tables(self._store, [], [name])
        known = {it for table in tables for it in table["id"].to_pylist()}
        if unknown := [it for it in ids if not it or it not in known]:
            raise InputError(f"The name {name!r} has no image with the id {unknown[0]!r}.")
        append_labels(self._store, [(name, it, accepted) for it in ids])

    def export(
        self,
        destination: Location,
        format: str = "imagefolder",
        *,
        best: int | None = None,
        min_score: float | None = None,
        licence: str = "any",
        min_side: int | None = None,
        resize: int | None = None,
        split: str | Sequence[float] | None = None,
    ) -> int:
        """Write the kept images or their outlines to a new or empty place, and give their number.

        `best` is for each name. `split` is the shares of train, validation and test.
        """
        from imglean.exports import FORMATS
        from imglean.exports.exporting import export
        from imglean.exports.selection import Selection

        check_choice("format", format, FORMATS)
        selection = Selection.checked(
            best=best,
            min_score=min_score,
            licence=licence,
            min_side=min_side,
            resize=resize,
            split=split,
        )
        settings, target = self._settings(), open_store(destination)
        return export(self._store, target, format, selection, settings, self._progress)

    def find_shapes(
        self,
        images: "Paths",
        output: Location | None = None,
        *,
        names: Collection[str] = (),
        min_score: float = 0.5,
    ) -> list["Sightings"]:
        """Find the prototypes of `names`, or of all, in pictures, and draw them into `output`."""
        from imglean.shapes.finding import find_prototypes_in

        is_neural = uses_neural(self._settings().models or "classic")
        return find_prototypes_in(
            self._store, images, output, names, min_score, is_neural, self._workers, self._progress
        )

    def index(self, *, refit: bool = False) -> "IndexSummary":
        """Index the images for `identify`, or add the new ones. It needs no `process` first."""
        from imglean.identification.building import build_index

        settings = self._settings(processes=True)
        with self._engine(settings, [DINO]) as engine, self._writing(settings, engine):
            return build_index(engine, self._store, settings, refit, self._progress)

    def identify(
        self,
        images: "Paths",
        output: Location | None = None,
        *,
        near: tuple[float, float] | None = None,
        expand: bool = False,
    ) -> list["Identification"]:
        """Name what each picture shows, and draw it beside its matches into `output`.

        Only `expand` uses the network: it searches the run's sources for the title's keywords.
        """
        from imglean.identification.identifying import identify_files

        settings = self._settings()
        with ExitStack() as stack:
            titles = None
            if expand:
                from crawler.lookups import Lookups

                titles = stack.enter_context(Lookups(settings.crawl, self._progress)).titles
            return identify_files(
                self._store,
                images,
                output,
                near,
                titles,
                settings.identify,
                self._workers,
                self._progress,
            )

    def similar(self, image: Location, count: int = 12) -> "Similar":
        """The kept images that look most like a picture, and those of the most similar shape."""
        from imglean.inputs.folders import read_file
        from imglean.similarity import Similar, similar_rows

        is_neural = uses_neural(self._settings().models or "classic")
        try:
            return Similar.of(*similar_rows(self._store, read_file(Path(image)), is_neural, count))
        except Refusal as refusal:
            raise InputError(f"{image}: {refusal}") from None

    def serve(self, *, host: str = "127.0.0.1", port: int = 0) -> "ReviewServer":
        """Start the review page in the background. Port 0 is any free one."""
        from imglean.review.desk import Desk
        from imglean.review.server import ReviewServer

        desk = Desk(self._store, self._settings(), lambda until: self.process(until=until))
        return ReviewServer(desk, self._store.location.rpartition("/")[2], host, port)

    def _settings(self, *, may_be_new: bool = False, processes: bool = False) -> Settings:
        settings = resolve(read_settings(self._store, may_be_new=may_be_new), self._overrides)
        if processes and settings.models is None:
            return settings.model_copy(
                update={"models": "neural" if has_neural_extra() else "classic"}
            )
        return settings

    def _engine(
        self, to_process: Settings | None = None, networks: Iterable[str] = NETWORKS
    ) -> Engine:
        is_neural = to_process and to_process.models == "neural"
        prepare = partial(fetch_networks, list(networks)) if is_neural else None
        return open_engine(self._workers, self._cluster, self._store, self._progress, prepare)

    @contextmanager
    def _writing(self, settings: Settings, engine: Engine) -> Iterator[None]:
        with writing(self._store, settings.model_dump(mode="json")):
            try:
                yield
            finally:
                engine.close()  # No worker may write after the lease is given up.

    def _process(self, engine: Engine, settings: Settings, until: str, refit: bool) -> None:
        from imglean.report.overview import write_overview
        from imglean.stages.pipeline import run_stages

        index = run_stages(engine, self._store, settings, until, refit, self._progress)
        write_overview(engine, self._store, index)


def _check_stage(until: str) -> None:
    check_choice("stage", until, ("filter", "rank", "shapes"))
