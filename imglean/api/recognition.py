"""The methods of `Run` that recognise its objects in other pictures."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import TYPE_CHECKING

from imglean.api.base import RunBase
from imglean.models import load_models
from imglean.paths import Location

if TYPE_CHECKING:
    from imglean.identification.answers import Identification
    from imglean.identification.building import IndexSummary
    from imglean.inputs.pictures import Paths
    from imglean.shapes.finding import ShapesInImage


class RecognitionMethods(RunBase):
    def find_shapes(
        self,
        images: "Paths",
        output: Location | None = None,
        *,
        names: Collection[str] = (),
        min_score: float = 0.5,
    ) -> list["ShapesInImage"]:
        """Find the prototypes of `names`, or of all, in pictures, and draw them into `output`."""
        from imglean.shapes.finding import find_prototypes_in

        return find_prototypes_in(
            self._store,
            images,
            output,
            names,
            min_score,
            self._models(),
            self._workers,
            self._progress,
        )

    def index(self, *, refit: bool = False) -> "IndexSummary":
        """Index the images for `identify`, or add the new ones. It needs no `process` first."""
        from imglean.identification.building import build_index

        settings = self._settings(processes=True)
        with self._engine() as engine, self._writing(settings, engine):
            return build_index(
                engine,
                self._store,
                load_models(settings.models),
                self._progress,
                refit=refit,
                seed=settings.seed,
                image_timeout=settings.image_timeout,
            )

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
