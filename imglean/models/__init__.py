"""The sets of models that a run can use. To add one, write its module and list it here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from cluster.errors import check_choice
from cluster.progress import Progress

if TYPE_CHECKING:
    from imglean.models.base import Models

# Each module has a function `build() -> Models`, and is imported only when it is chosen.
MODELS = {
    "classic": "imglean.models.classic",
    "neural": "imglean.models.neural",
}


def default_models() -> str:
    """Those for a new run. A machine that cannot download may choose others for all its runs."""
    return os.environ.get("IMGLEAN_MODELS") or "neural"


def load_models(
    name: str | None, model: str | None = None, progress: Progress | None = None
) -> "Models":
    """Describe a set of models. Its weights are not downloaded or read until they are used.

    `model` is the ID or folder of the user's own image-text model, which is fetched at once. It
    takes the place of the set's own, if that has one.
    """
    check_choice("models", name := name or default_models(), MODELS)
    models: Models = import_module(MODELS[name]).build()
    if model and models.text:
        from imglean.models.custom import with_custom_model

        return with_custom_model(models, model, progress or Progress())
    return models
