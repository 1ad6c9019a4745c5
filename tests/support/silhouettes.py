"""Families of spiky shapes. Each member is turned, and a little unlike the others."""

import cv2
import numpy as np


def outline(family, member=0, angle=None):
    own = np.random.default_rng([family, member])
    radii = np.random.default_rng(family).uniform(0.3, 1, 14) * own.normal(1, 0.04, 14)
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    angles += own.uniform(0, 6.3) if angle is None else angle
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]


def mask(family, member=0, side=160, angle=None):
    points = (outline(family, member, angle) * 0.42 + 0.5) * side
    return cv2.fillPoly(np.zeros((side, side), np.uint8), [points.astype(np.int32)], 255)


def write_specimens(folder, families=3, members=6, first=0):
    for family in range(families):
        (folder / f"family {family}").mkdir(parents=True)
        for member in range(first, first + members):
            cv2.imwrite(str(folder / f"family {family}" / f"{member}.png"), mask(family, member))
    return folder
