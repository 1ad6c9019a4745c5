"""Marks for the tests that need the pretrained networks, which `make test` fetches."""

from importlib.util import find_spec

import pytest

from imglean.models.fetching import local_folder
from processing.networks.releases import DINO, SIGLIP

needs_networks = pytest.mark.skipif(
    not (local_folder(SIGLIP) and local_folder(DINO)), reason="needs the networks: make models"
)
needs_torch = pytest.mark.skipif(
    not find_spec("torch"), reason="needs the torch extra: make test-torch"
)
