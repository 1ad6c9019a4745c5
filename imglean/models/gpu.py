"""Serve a picture embedder from GPUs, with one copy of the model on each.

Workers decode and scale the pictures, and send them in batches. On a cluster, the copies are held
by the engine's GPU workers. Otherwise the driver holds them, behind a local socket that needs a
secret, and only raw arrays cross it. A worker that reaches no GPU uses its own processor.
"""

import io
import random
import secrets
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from queue import SimpleQueue

import numpy as np

from cluster.engine import Engine, Worker, WorkerLost
from cluster.errors import ImgleanError
from cluster.progress import Progress
from imglean.models.base import PictureEmbedder
from processing.arrays import Floats, Pixels

SquareEmbedder = Callable[[Pixels], Floats]

_networks: dict[str, SquareEmbedder] = {}  # In each GPU worker, by the model's fingerprint.


class Servable(PictureEmbedder):
    """An embedder whose network can run in another process."""

    @abstractmethod
    def embed_by(self, network: SquareEmbedder, pictures: Sequence[Pixels]) -> Floats:
        """Scale the pictures to the network's size, and embed them with it."""

    @abstractmethod
    def on_device(self, device: str) -> SquareEmbedder:
        """Load a copy of the network onto a torch device."""

    @contextmanager
    def accelerated(self, engine: Engine, progress: Progress) -> Iterator[PictureEmbedder]:
        with engine.gpu_workers() as workers:
            if loaded := _loaded(self, workers, progress):
                yield _OnGpuWorkers(self, self.side, loaded)
                return
        with served_from_gpus(self) as served:
            yield served


class _Unreachable(Exception):
    """No GPU answers."""


@dataclass(frozen=True)
class _Remote(PictureEmbedder):
    """Stands for a model whose network runs elsewhere."""

    model: Servable
    side: int

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def fetch(self, progress: Progress) -> None:
        self.model.fetch(progress)

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        try:
            return self.model.embed_by(self._embed_squares, pictures)
        except _Unreachable:
            return self.model.embed(pictures)

    def _embed_squares(self, squares: Pixels) -> Floats:
        if (answer := self._ask(squares)).dtype.kind == "U":
            raise ImgleanError(f"The GPU failed: {answer}. CUDA_VISIBLE_DEVICES= turns it off.")
        return answer

    @abstractmethod
    def _ask(self, squares: Pixels) -> Floats:
        """The embeddings, or the text of the GPU's error."""


@dataclass(frozen=True)
class _OnGpuWorkers(_Remote):
    workers: tuple[Worker, ...]

    def _ask(self, squares: Pixels) -> Floats:
        for worker in random.sample(self.workers, len(self.workers)):
            with suppress(WorkerLost):
                return worker.submit(_embed_on_own_gpu, self.fingerprint, squares).result()
        raise _Unreachable


@dataclass(frozen=True)
class _OnDriver(_Remote):
    address: str
    secret: bytes

    def _ask(self, squares: Pixels) -> Floats:
        try:
            connection = Client(self.address, authkey=self.secret)
        except FileNotFoundError:  # On another node.
            raise _Unreachable from None
        with connection:
            _send(connection, squares)
            return _receive(connection)


def _loaded(model: Servable, workers: Sequence[Worker], progress: Progress) -> tuple[Worker, ...]:
    """Load the model on GPU workers, and give those that could."""
    loaded, faults = [], set()
    for worker, loading in [(worker, worker.submit(_load, model)) for worker in workers]:
        try:
            loading.result()
            loaded.append(worker)
        # torch asserts that it was built for CUDA.
        except (WorkerLost, ImportError, RuntimeError, AssertionError) as error:
            faults.add(str(error).partition("\n")[0].rstrip("."))
    for fault in sorted(faults):
        progress.note(f"A GPU is left unused: {fault}. Its node needs the torch extra, for CUDA.")
    return tuple(loaded)


def _load(model: Servable) -> None:
    model.fetch(Progress())
    _networks[model.fingerprint] = model.on_device("cuda:0")  # The only GPU that it can see.


def _embed_on_own_gpu(fingerprint: str, squares: Pixels) -> Floats:
    return _embeddings_or_error(_networks[fingerprint], squares)


def _embeddings_or_error(embed: SquareEmbedder, squares: Pixels) -> Floats:
    try:
        return embed(squares)
    except RuntimeError as error:  # As torch reports a lack of memory, or a driver's fault.
        return np.array(str(error).partition("\n")[0])


@contextmanager
def served_from_gpus(
    model: Servable, devices: Sequence[str] | None = None
) -> Iterator[PictureEmbedder]:
    """Gives a stand-in for a `Servable` embedder, or the embedder itself if there is no GPU."""
    if devices is None and find_spec("torch") and find_spec("transformers"):
        from processing.networks.torch_models import gpu_devices

        devices = gpu_devices()
    if not devices:
        yield model
        return
    idle: SimpleQueue[SquareEmbedder] = SimpleQueue()
    for device in devices:
        idle.put(model.on_device(device))
    secret, is_closing = secrets.token_bytes(32), threading.Event()

    def accept() -> None:
        while not is_closing.is_set():
            with suppress(OSError, EOFError, AuthenticationError):  # A worker may die at any time.
                threading.Thread(
                    target=_answer, args=(listener.accept(), idle), daemon=True
                ).start()

    with Listener(backlog=256, authkey=secret) as listener:
        (acceptor := threading.Thread(target=accept, daemon=True)).start()
        try:
            yield _OnDriver(model, model.side, str(listener.address), secret)
        finally:
            is_closing.set()
            Client(listener.address).close()  # Wakes the thread.
            acceptor.join()


def _answer(connection: Connection, idle: SimpleQueue[SquareEmbedder]) -> None:
    with connection, suppress(OSError, EOFError):
        squares, embed = _receive(connection), idle.get()
        try:
            answer = _embeddings_or_error(embed, squares)
        finally:
            idle.put(embed)
        _send(connection, answer)


def _send(connection: Connection, array: Floats) -> None:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    connection.send_bytes(file.getbuffer())


def _receive(connection: Connection) -> Floats:
    return np.asarray(np.load(io.BytesIO(connection.recv_bytes()), allow_pickle=False))
