"""Which family of models a run uses, and getting the neural one onto a machine."""

from collections.abc import Iterable
from importlib.util import find_spec

from cluster.errors import ImgleanError, check_choice
from processing.networks.names import DINO, NETWORKS


def has_neural_extra() -> bool:
    return all(map(find_spec, ("torch", "transformers", "sentencepiece")))


def uses_neural(models: str | None) -> bool:
    """For work that needs DINOv2 alone, which is fetched if so."""
    if models is not None:
        check_choice("models", models, ("classic", "neural"))
    if is_neural := models == "neural" or (models is None and has_neural_extra()):
        fetch_networks([DINO])
    return is_neural


def fetch_networks(networks: Iterable[str] = NETWORKS) -> None:
    """Download the networks unless they are in Hugging Face's cache."""
    if not has_neural_extra():
        raise ImgleanError(
            "The neural models need the extra: pip install '.[neural]'. Or use --models classic."
        )
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for network in networks:
        for file in NETWORKS[network]:
            try:
                if not isinstance(try_to_load_from_cache(network, file), str):
                    hf_hub_download(network, file)
            except Exception as error:  # Its HTTP client's errors share no base class with its own.
                cause = str(error).partition("\n")[0]
                raise ImgleanError(
                    f"Cannot get {network} ({cause}). --models classic needs no download."
                ) from error
