"""The methods of `Run` that change which images it stores."""

from pathlib import Path
from typing import TYPE_CHECKING, get_args

from cluster.errors import InputError, check_choice
from cluster.run.manifest import writing
from crawler.keywords.names import Kind
from imglean.api.base import RunBase
from imglean.dataset.kinds import record_kinds
from imglean.paths import Location

if TYPE_CHECKING:
    from imglean.dataset.status import Status


class StorageMethods(RunBase):
    def add(self, path: Location, *, curated: bool = False, kind: Kind = "object") -> "Status":
        """Take in a folder whose subfolders are names, or a table with a column `path`."""
        from imglean.inputs.adding import add_files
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
