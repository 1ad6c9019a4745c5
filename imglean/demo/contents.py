"""What the generated web holds for each name. All of it follows from the name and a number."""

import random
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from imglean.demo.drawing import OBJECTS, draw
from processing.images.decoding import encode_jpeg

PLACES = ("commons", "site", "commons", "site", "neighbour", "commons", "site", "article")
FAULTS = ("copy", "missing", "small", "html", "private", "cut", "noai", "copy")
_WRONG_SHARE = 0.35
_SCENES = ("holiday", "market", "street", "garden", "festival", "harbour", "studio", "museum")
_LICENCES = ("by", "by-sa", "by-nc", "cc0")


@dataclass(frozen=True)
class Photo:
    """One picture of the generated web, and what the web says about it."""

    name: str
    number: int
    place: str  # Where it can be found.
    fault: str | None
    is_right: bool | None  # None for a real photo, which nobody has looked at.
    title: str
    author: str
    licence: str

    @property
    def licence_version(self) -> str:
        return "1.0" if self.licence == "cc0" else "4.0"

    @property
    def file_name(self) -> str:
        return f"{self.title.replace(' ', '_').replace('/', '_')}.jpg"


class Contents:
    """Each name's photos, their order in searches, and their bytes."""

    def __init__(
        self, files: dict[str, list[Path]], size: int, places: dict[str, list[str]]
    ) -> None:
        """A name with no files gets `size` generated photos. Its `places` replace `PLACES`."""
        self._files, self._size, self._places = files, size, places
        self.names = list(files)
        self._by_words = {name.lower(): name for name in files}
        self.photos = lru_cache(maxsize=2000)(self._photos)

    def name_in(self, query: str) -> str | None:
        """The name that a search is about, as in "chair", "folding chair" or "armchair"."""
        query = query.lower()
        names = (name for words, name in self._by_words.items() if words in query)
        return self._by_words.get(query) or max(names, key=len, default=None)

    def search(self, query: str, place: str) -> list[Photo]:
        """Right photos tend to come first, and a narrower query finds fewer."""
        if (name := self.name_in(query)) is None:
            return []
        generator = random.Random(query)
        found = [photo for photo in self.photos(name) if photo.place == place]
        found.sort(key=lambda photo: generator.random() - 0.3 * bool(photo.is_right))
        return found if query.lower() == name.lower() else found[: len(found) // 3]

    def body(self, photo: Photo) -> bytes:
        if photo.fault == "copy":
            originals = [other for other in self.photos(photo.name)[:5] if not other.fault]
            return self.body(originals[photo.number % len(originals)])
        if photo.fault == "html":
            return b"<!doctype html><title>Hotlinking is not allowed</title>"
        if photo.is_right is None and not photo.fault:
            return self._files[photo.name][photo.number].read_bytes()
        seed = zlib.crc32(f"{photo.name} {photo.number}".encode())
        others = [
            None,
            None,
            None,
            *(name for name in OBJECTS if name != photo.name),
            "star",
            "rock",
        ]
        subject = photo.name if photo.is_right else others[seed // 7 % len(others)]
        side = 40 if photo.fault == "small" else 280
        data = encode_jpeg(draw(subject, seed, is_plain=seed % 3 > 0, side=side), 85)
        return data[: len(data) // 2] if photo.fault == "cut" else data

    def _photos(self, name: str) -> list[Photo]:
        generator = random.Random(name)
        count = len(self._files[name]) or self._size
        photos, places = [], self._places.get(name, PLACES)
        for number in range(count + len(FAULTS)):
            fault = FAULTS[number - count] if number >= count else None
            is_right = (
                None if self._files[name] else bool(fault) or generator.random() > _WRONG_SHARE
            )
            # Titles are a useful but noisy cue. Those of real photos say nothing about them.
            is_named = generator.random() < {True: 0.7, False: 0.25, None: 1}[is_right]
            photos.append(
                Photo(
                    name,
                    number,
                    "site" if fault else places[number % len(places)],
                    fault,
                    is_right,
                    f"{name if is_named else generator.choice(_SCENES)} {number}",
                    f"Demo account {generator.randrange(1, 40)}",
                    generator.choice(_LICENCES),
                )
            )
        return photos
