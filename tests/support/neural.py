"""Fetch the pretrained networks, when run as a program, and mark the tests that need them."""

import pytest

from imglean.cli.terminal import TerminalProgress
from imglean.models import load_models
from imglean.models.fetching import local_folder
from processing.networks.releases import DINO, SIGLIP

needs_networks = pytest.mark.skipif(
    not (local_folder(SIGLIP) and local_folder(DINO)), reason="needs the networks: make models"
)

if __name__ == "__main__":
    models = load_models("neural")
    with TerminalProgress() as progress:
        for model in (models.pictures, models.text, models.patches, models.segmenter):
            model.fetch(progress)
