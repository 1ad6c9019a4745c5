"""The sets of models that a run can use. To add one, write its module and list it here."""

from importlib import import_module
from typing import TYPE_CHECKING

from cluster.errors import check_choice

if TYPE_CHECKING:
    from imglean.models.base import Models

# Each module has a function `build() -> Models`, and is imported only when it is chosen.
MODELS = {
    "classic": "imglean.models.classic",
    "neural": "imglean.models.neural",
}


def default_models() -> str:
    from importlib.util import find_spec

    return "neural" if find_spec("torch") else "classic"


def load_models(name: str | None) -> "Models":
    """Describe a set of models. Nothing is downloaded or read until a part of it is used."""
    check_choice("models", name := name or default_models(), MODELS)
    models: Models = import_module(MODELS[name]).build()
    return models
