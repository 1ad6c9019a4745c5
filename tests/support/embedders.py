"""A stand-in for a network that can run on a GPU."""

import os
from dataclasses import dataclass

import numpy as np

from imglean.models.gpu import Servable


@dataclass(frozen=True)
class Probe(Servable):
    """Its embedding is a picture's level, the device's number, and the process that made it."""

    side, fingerprint = 8, "probe"

    def embed(self, pictures):
        return self.embed_by(self.on_device("-1"), pictures)

    def embed_by(self, network, pictures):
        return network(np.array(pictures))

    def on_device(self, device):
        def network(squares):
            if squares.max() == 255:
                raise RuntimeError("out of memory")
            return np.array(
                [
                    [square.mean(), int(device.removeprefix("cuda:")), os.getpid()]
                    for square in squares
                ]
            )

        return network


def embed_level(task):
    return task[0].embed([np.full((8, 8, 3), task[1], np.uint8)] * 2)


class WithoutTorch(Probe):
    def on_device(self, device):
        raise ImportError("No module named 'torch'")
