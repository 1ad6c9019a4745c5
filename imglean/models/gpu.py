"""Serve a picture embedder from this machine's GPUs, with one copy of the model on each.

The driver holds the copies. Workers decode and scale the pictures, and send them in batches over a
local socket that needs a secret. Only raw arrays cross it. A worker on another node finds no such
socket, and uses its own processor.
"""

import io
import secrets
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from queue import SimpleQueue

import numpy as np

from cluster.errors import ImgleanError
from cluster.progress import Progress
from imglean.models.base import PictureEmbedder
from processing.arrays import Floats, Pixels

SquareEmbedder = Callable[[Pixels], Floats]


class Servable(PictureEmbedder):
    """An embedder whose network can run in another process."""

    @abstractmethod
    def embed_by(self, network: SquareEmbedder, pictures: Sequence[Pixels]) -> Floats:
        """Scale the pictures to the network's size, and embed them with it."""

    @abstractmethod
    def on_device(self, device: str) -> SquareEmbedder:
        """Load a copy of the network onto a torch device."""

    def accelerated(self) -> AbstractContextManager[PictureEmbedder]:
        return served_from_gpus(self)


@dataclass(frozen=True)
class _Served(PictureEmbedder):
    model: Servable
    side: int
    address: str
    secret: bytes

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def fetch(self, progress: Progress) -> None:
        self.model.fetch(progress)

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        try:
            return self.model.embed_by(self._ask, pictures)
        except FileNotFoundError:
            return self.model.embed(pictures)

    def _ask(self, squares: Pixels) -> Floats:
        with Client(self.address, authkey=self.secret) as connection:
            _send(connection, squares)
            answer = _receive(connection)
        if answer.dtype.kind == "U":
            raise ImgleanError(f"The GPU failed: {answer}. CUDA_VISIBLE_DEVICES= turns it off.")
        return answer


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
            yield _Served(model, model.side, str(listener.address), secret)
        finally:
            is_closing.set()
            Client(listener.address).close()  # Wakes the thread.
            acceptor.join()


def _answer(connection: Connection, idle: SimpleQueue[SquareEmbedder]) -> None:
    with connection, suppress(OSError, EOFError):
        squares, embed = _receive(connection), idle.get()
        try:
            answer = embed(squares)
        except RuntimeError as error:  # As torch reports a lack of memory, or a driver's fault.
            answer = np.array(str(error).partition("\n")[0])
        finally:
            idle.put(embed)
        _send(connection, answer)


def _send(connection: Connection, array: Floats) -> None:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    connection.send_bytes(file.getbuffer())


def _receive(connection: Connection) -> Floats:
    return np.asarray(np.load(io.BytesIO(connection.recv_bytes()), allow_pickle=False))
