"""The methods of `Run` that clean and rank its images."""

from typing import TYPE_CHECKING

from cluster.engine import Engine
from cluster.errors import check_choice
from imglean.api.base import RunBase
from imglean.dataset.steps import STEPS
from imglean.settings import Settings

if TYPE_CHECKING:
    from imglean.audit.excluding import ExclusionChanges, Locations
    from imglean.dataset.status import Status
    from imglean.inputs.meanings import Names


class ProcessingMethods(RunBase):
    def process(
        self,
        *,
        until: str = "shapes",
        refit: bool = False,
        names: "Names | None" = None,
        exclude: "Locations" = (),
        stop_excluding: "Locations" = (),
    ) -> "Status":
        """Filter, rank and find shapes, and write the report. Finished work is not repeated.

        `names` is a names file, or `Name` objects, which say what the names mean. `exclude`
        has datasets or runs whose pictures are dropped, with their copies, from now on, until they
        are given as `stop_excluding`.
        """
        from imglean.inputs.meanings import given_meanings

        check_stage(until)
        settings = self._settings(processes=True)
        meanings = given_meanings(names, download_wordnet=settings.crawl.download_wordnet)
        with self._engine() as engine:
            exclusions = self._exclusions(engine, exclude, stop_excluding)
            with self._writing(settings, engine):
                meanings.record(self._store)
                exclusions.record(self._store)
                self._process(engine, settings, until, refit)
        return self.status()

    def _exclusions(
        self, engine: Engine, exclude: "Locations", stop: "Locations" = ()
    ) -> "ExclusionChanges":
        from imglean.audit.excluding import exclusion_changes

        return exclusion_changes(self._store, engine, exclude, stop, self._progress)

    def _drop_excluded(self, engine: Engine, settings: Settings) -> None:
        """Apply the run's exclusions. The other filters run only if they have run before."""
        from imglean.dataset.exclusions import exclusion_files
        from imglean.dataset.summaries import ResultIndex

        if exclusion_files(self._store):
            is_filtered = any(
                "filter" in name.parts for name in ResultIndex.read(self._store).names
            )
            self._process(engine, settings, "filter", False, only_excludes=not is_filtered)

    def _process(
        self,
        engine: Engine,
        settings: Settings,
        until: str,
        refit: bool,
        only_excludes: bool = False,
    ) -> None:
        from imglean.pipeline.runner import run_stages
        from imglean.report.name_page import NAME_PAGES
        from imglean.report.overview import write_overview
        from imglean.stages import FINAL_STAGES, NAME_STAGES
        from imglean.stages.filters import excluded

        index = run_stages(
            engine,
            self._store,
            settings.processing_models(self._progress),
            settings.model_dump(mode="json"),
            [excluded.STAGE] if only_excludes else NAME_STAGES,
            NAME_PAGES,
            until,
            refit,
            self._progress,
            FINAL_STAGES,
        )
        if not only_excludes:
            self._store.delete(self._store.list(f"parts/{excluded.STAGE.name}"))
        write_overview(engine, self._store, index)


def check_stage(until: str) -> None:
    check_choice("stage", until, STEPS)
