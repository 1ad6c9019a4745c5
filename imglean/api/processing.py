"""The methods of `Run` that clean and rank its images."""

from typing import TYPE_CHECKING

from cluster.engine import Engine
from cluster.errors import check_choice
from imglean.api.base import RunBase
from imglean.dataset.steps import STEPS
from imglean.models import load_models
from imglean.settings import Settings

if TYPE_CHECKING:
    from imglean.dataset.status import Status
    from imglean.inputs.meanings import Names


class ProcessingMethods(RunBase):
    def process(
        self, *, until: str = "shapes", refit: bool = False, names: "Names | None" = None
    ) -> "Status":
        """Filter, rank and find shapes, and write the report. Finished work is not repeated.

        `names` is a names file, or `Name` objects, which say what the names mean.
        """
        from imglean.inputs.meanings import given_meanings

        check_stage(until)
        settings = self._settings(processes=True)
        meanings = given_meanings(names, download_wordnet=settings.crawl.download_wordnet)
        with self._engine() as engine, self._writing(settings, engine):
            meanings.record(self._store)
            self._process(engine, settings, until, refit)
        return self.status()

    def _process(self, engine: Engine, settings: Settings, until: str, refit: bool) -> None:
        from imglean.pipeline.runner import run_stages
        from imglean.report.name_page import NAME_PAGES
        from imglean.report.overview import write_overview
        from imglean.stages import NAME_STAGES

        models = load_models(settings.models, settings.model, self._progress)
        values = settings.model_dump(mode="json")
        index = run_stages(
            engine,
            self._store,
            models,
            values,
            NAME_STAGES,
            NAME_PAGES,
            until,
            refit,
            self._progress,
        )
        write_overview(engine, self._store, index)


def check_stage(until: str) -> None:
    check_choice("stage", until, STEPS)
