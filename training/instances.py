"""The pictures that identification is fitted on and measured with, each labelled by its subject.

Half of the places, pieces and objects are `seen`: only those may be fitted or tuned on.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from processing.images.decoding import decode, encode_jpeg
from training import splits
from training.retakes import TEXTURELESS, recoloured, retaken

_PHOTOS, _SEEN_PRODUCTS = 60, 44  # In each half, and of each seen class.


@dataclass(frozen=True)
class Shot:
    set: str
    subject: str  # Pictures with one subject show the same place or thing.
    path: Path
    is_gallery: bool  # Otherwise it is a query, whose subject may be in no gallery.
    seen: bool
    edit: str = ""  # "retaken", "recoloured" or "distant", for a query that is made by script.

    @property
    def key(self):
        return "-".join(filter(None, (self.set, *self.path.parts[-3:], self.edit)))

    def read(self, data):
        if not self.edit:
            return self.path.read_bytes()
        rgb = decode(self.path.read_bytes()).rgb
        random = np.random.default_rng(zlib.crc32(self.key.encode()))
        if self.edit == "retaken":
            return encode_jpeg(retaken(rgb, random), 70)
        if self.edit == "distant":
            return encode_jpeg(_in_clutter(retaken(rgb, random), _backdrops(data), random), 85)
        return encode_jpeg(recoloured(rgb, _backdrops(data), random), 92)


def shots(data):
    found = [
        shot
        for seen in (True, False)
        for part in (_places, _sculptures, _objects, _one_of_each)
        for shot in part(data, seen)
    ]
    works = [shot for shot in found if shot.is_gallery and shot.set in ("covers", "sculptures")]
    return found + [replace(shot, is_gallery=False, edit="distant") for shot in works]


def gallery_name(shot):
    """Places and sculptures have a gallery each. The rest share one for each half."""
    return shot.set if shot.set in ("places", "sculptures") else f"objects {shot.seen}"


def gallery_for(query, other):
    """Whether `other` is in the gallery that `query` is measured against."""
    return other.is_gallery and gallery_name(other) == gallery_name(query)


def outcomes(queries, all_shots, is_right, is_named):
    """A line for each kind of query, with its right names, right best guesses and false names."""
    present = {shot.subject for shot in all_shots if shot.is_gallery}
    is_present = np.array([shot.subject in present for shot in queries])
    kinds = np.array([f"{shot.set} {shot.edit}".strip() for shot in queries])
    is_right, is_named = np.array(is_right), np.array(is_named)
    is_false, lines = is_named & ~is_right, [""]
    for kind in dict.fromkeys(kinds):
        known, absent = (kinds == kind) & is_present, (kinds == kind) & ~is_present
        lines.append(
            f"  {kind}: of {known.sum()} present, "
            f"{(is_right & is_named)[known].sum()} named right, "
            f"{is_right[known].sum()} guessed right, "
            f"{is_false[known].sum()} named wrongly; of {absent.sum()} absent, "
            f"{is_false[absent].sum()} named"
        )
    is_real = np.array([not shot.edit for shot in queries])
    lines.append(f"  false names: {is_false[is_real].sum()} of {is_real.sum()} real queries")
    return "\n".join(lines)


def _half(items, seen):
    return sorted(items)[not seen :: 2]


def _subject(data, name, subject, seen):
    return [
        Shot(name, subject, file, role == "gallery", seen)
        for role in ("gallery", "queries")
        for file in sorted((data / name / role / subject).glob("*"))
    ]


def _places(data, seen):
    present = _half((folder.name for folder in (data / "places/gallery").iterdir()), seen)
    found = [shot for place in present for shot in _subject(data, "places", place, seen)]
    absent = {file: file.stem.rpartition("_")[0] for file in (data / "places/absent").iterdir()}
    own = _half(set(absent.values()), seen)
    return found + [
        Shot("places", place, file, False, seen)
        for file, place in sorted(absent.items())
        if place in own
    ]


def _sculptures(data, seen):
    pieces, queried = (
        {folder.name for folder in (data / "sculptures" / role).iterdir()}
        for role in ("gallery", "queries")
    )
    present = _half(queried, seen) + _half(pieces - queried, seen)
    found = [shot for piece in present for shot in _subject(data, "sculptures", piece, seen)]
    absent = _half((data / "sculptures/absent").iterdir(), seen)
    return found + [Shot("sculptures", f"absent {file.stem}", file, False, seen) for file in absent]


def _objects(data, seen):
    found = []
    for name in ("covers", "turntable"):
        for subject, (gallery, queries) in splits.instances(data, name, seen=seen).items():
            found += [Shot(name, subject, file, True, seen) for file in gallery]
            found += [Shot(name, subject, file, False, seen) for file in queries]
            if name == "turntable" and subject.split()[1] in TEXTURELESS:
                found += [Shot(name, subject, file, False, seen, "recoloured") for file in queries]
    return found


def _one_of_each(data, seen):
    """Every other product and photo is in the gallery, and the rest are absent look-alikes."""
    products = splits.products(data, seen=seen)
    if seen:
        products = [
            file
            for kind in splits.PRODUCTS
            for file in [file for file in products if file.parent.name == kind][:_SEEN_PRODUCTS]
        ]
    found = []
    sets = {"products": products, "photos": splits.photos(data, seen=seen)[:_PHOTOS]}
    for name, files in sets.items():
        for number, file in enumerate(files):
            subject, is_gallery = f"{file.parent.name} {file.stem}", number % 2 == 1
            found.append(Shot(name, subject, file, is_gallery, seen))
            if name == "products" and number % 4 == 1:
                found.append(Shot(name, subject, file, False, seen, "retaken"))
    return found


def _in_clutter(rgb, photos, random):
    """The picture, at a third to a half of the height of an unrelated photo."""
    scene = cv2.resize(photos[random.integers(len(photos))], (800, 600))
    zoom = random.uniform(200, 300) / max(rgb.shape)
    small = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    y, x = random.integers(np.subtract(scene.shape[:2], small.shape[:2]))
    scene[y : y + len(small), x : x + small.shape[1]] = small
    return scene


@cache
def _backdrops(data):
    """Photos that no gallery holds, since a piece of one would rightly match it."""
    files = splits.photos(data, seen=True)[_PHOTOS : _PHOTOS + 30]
    return [decode(file.read_bytes(), 320).rgb for file in files]
