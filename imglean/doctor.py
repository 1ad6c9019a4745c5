"""Check that this machine can harvest: the install, the models, the store and each source."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

from cluster.engine import Engine
from cluster.errors import ImgleanError
from cluster.progress import Progress
from cluster.run.manifest import read_settings
from cluster.store import Store
from imglean.models import load_models
from imglean.settings import Settings

# The libraries with compiled parts, which are the ones that a broken install fails to load.
_LIBRARIES = ("aiohttp", "cv2", "lxml.etree", "numba", "pi_heif", "pyarrow", "scrapy", "sklearn")


@dataclass(frozen=True)
class Check:
    """One thing that was tried. If it does not work, `message` says what to do."""

    name: str
    works: bool
    message: str


def run_checks(
    store: Store, settings: Settings, open_engine: Callable[[], Engine], progress: Progress
) -> Iterator[Check]:
    """Each check as it ends. One that fails stops only those that depend on it."""
    yield _checked("store", partial(_check_store, store))
    yield _checked("models", partial(_check_models, settings, progress))
    if settings.crawl.keywords > 1 and settings.crawl.language == "en":
        yield _checked("wordnet", partial(_check_wordnet, settings))
    try:
        engine = open_engine()
    except ImgleanError as error:
        yield Check("install", False, str(error))
        return
    with engine:
        yield (install := _checked("install", partial(_check_install, engine)))
        if install.works:
            from crawler.probe import probe_source

            for source in settings.crawl.sources:
                yield _checked(source, partial(probe_source, engine, settings.crawl, source))


def _checked(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, True, check())
    except ImgleanError as error:
        return Check(name, False, str(error))
    except Exception as error:  # A broken library can fail in any way, and the rest must go on.
        advice = "Install imglean again in a new virtual environment."
        return Check(name, False, f"{type(error).__name__}: {error}. {advice}")


def _check_install(engine: Engine) -> str:
    workers = engine.wait_for_workers()
    workers[0].submit(_import_libraries).result()
    ray = f"Ray {version('ray')} is" if find_spec("ray") else "Ray, which --cluster needs, is not"
    return (
        f"imglean {version('imglean')} runs on Python {platform.python_version()} "
        f"({platform.system()} {platform.machine()}). Workers: {len(workers)}. {ray} installed."
    )


def _import_libraries() -> None:
    for library in _LIBRARIES:
        import_module(library)


def _check_store(store: Store) -> str:
    """Writes and removes one small object, to see that the store honours conditional writes."""
    store.check()
    read_settings(store, may_be_new=True)
    store.check_conditional_writes()
    return f"{store.location} can be written and read."


def _check_models(settings: Settings, progress: Progress) -> str:
    """Fetches any weights that are missing, as a first harvest would, and embeds one picture."""
    import numpy as np

    from imglean.models.base import Model

    models = load_models(settings.models)
    for field in fields(models):
        if isinstance(model := getattr(models, field.name), Model):
            model.fetch(progress)
    side = models.pictures.side
    noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    if not np.isfinite(models.pictures.embed([noise])).all():
        raise ImgleanError(f"The {models.name} models give wrong numbers. Install imglean again.")
    return f"The {models.name} models are ready."


def _check_wordnet(settings: Settings) -> str:
    from crawler.keywords.vocabulary import load_wordnet

    load_wordnet(settings.crawl)
    return "WordNet is there, so names get related queries."
