"""The methods of `Run` that move, rename and remove what it holds."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from cluster.errors import ImgleanError
from cluster.run.manifest import read_settings, writing
from imglean.api.processing import ProcessingMethods
from imglean.api.recognition import RecognitionMethods
from imglean.dataset.steps import STEPS

if TYPE_CHECKING:
    from imglean.dataset.status import Status
    from imglean.maintenance.findings import Compaction, Removal

Texts = str | Iterable[str]


class ChangingMethods(ProcessingMethods, RecognitionMethods):
    def move(self, name: str | None, ids: Texts, to: str | None) -> None:
        """Move a name's images to another name, which may be new, or with None move them back.

        A move is a label, and accepts the images there. Tables and exports follow at once, and
        `process` ranks them under the new name. `name` may be the old or the new one to move back.
        """
        from imglean.maintenance.moving import move_pictures

        read_settings(self._store)
        move_pictures(self._store, name, _listed(ids), to)

    def rename(self, old: str | None, new: str) -> "Status":
        """Give a name's images, labels, kind and meaning a name that the run does not have yet."""
        from imglean.maintenance.renaming import rename_names

        with self._changing():
            rename_names(self._store, [old], new, merges=False)
        return self.status()

    def merge(self, names: str | Iterable[str | None], into: str) -> "Status":
        """Join names into one, which may be new. Where they disagree, `into` keeps its own."""
        from imglean.maintenance.renaming import rename_names

        with self._changing():
            olds: list[str | None] = [names] if isinstance(names, str) else list(names)
            rename_names(self._store, olds, into, merges=True)
        return self.status()

    def remove(
        self,
        *,
        names: Texts = (),
        ids: Texts = (),
        hosts: Texts = (),
        authors: Texts = (),
        creators: Texts = (),
        dry_run: bool = False,
    ) -> "Removal":
        """Erase for good each image that matches any argument, and keep it from coming back.

        Its copies go too, under every name. The report and the index are then made again.
        `dry_run` only says what would go.
        """
        from imglean.maintenance.removing import remove_pictures

        given = {"name": names, "id": ids, "host": hosts, "author": authors, "creator": creators}
        request = {kind: _listed(texts) for kind, texts in given.items()}
        if dry_run:
            read_settings(self._store)
            return remove_pictures(self._store, request, dry_run=True)
        with self._changing():
            removal = remove_pictures(self._store, request, dry_run=False)
        self._bring_up_to_date(self._process_again, self._index_again)
        return removal

    def compact(self, *, dropped: bool = False) -> "Compaction":
        """Free the space of removed and replaced images, and with `dropped` that of dropped ones.

        Every row stays. An image whose bytes are given up stays dropped from then on.
        """
        from imglean.maintenance.compacting import compact_run

        with self._changing():
            compaction = compact_run(self._store, dropped, self._progress)
        if compaction.bytes_after < compaction.bytes_before:
            self._bring_up_to_date(self._index_again)  # It says where each picture lies.
        return compaction

    def _changing(self) -> AbstractContextManager[None]:
        return writing(self._store, self._settings().model_dump(mode="json"))

    def _bring_up_to_date(self, *steps: Callable[[], None]) -> None:
        for step in steps:
            try:
                step()
            except ImgleanError as error:  # The change itself is complete.
                self._progress.note(f"The report or the index could not be made again. {error}")

    def _process_again(self) -> None:
        """Go as far as the run had got, unless that would mean work on new images."""
        from imglean.dataset.summaries import ResultIndex

        index = ResultIndex.read(self._store)
        done = [step for step in STEPS if any(step in summary.parts for summary in index.names)]
        if done and not index.new_row_files(self._store):
            self.process(until=done[-1])

    def _index_again(self) -> None:
        from imglean.maintenance.purging import FEATURES

        if self._store.list(FEATURES):
            self.index()


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
