"""Where things are, and safe file names for any text."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from os import PathLike

Location = str | PathLike[str]

_PLAIN = re.compile(r"[a-z0-9]+([ _-][a-z0-9]+)*")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
# Hugging Face takes a folder with one of these words in its name for a split.
_SPLIT_WORDS = re.compile(
    r"(?<![a-z])(train(ing)?|valid(ation)?|dev|val|test(ing)?|eval(uation)?)(?![a-z])"
)
_MAX_FOLDER_BYTES = 120


def safe_key(name: str | None) -> str:
    """A file name that belongs to this name alone, whatever other names there are.

    A plain lower-case name is its own key, and any other gets a digest. So no two collide, even on
    file systems that ignore case or normalise accents.
    """
    if name is None:
        return "_unnamed"
    if _PLAIN.fullmatch(name) and len(name) <= 60 and not _RESERVED_ON_WINDOWS.fullmatch(name):
        return name
    readable = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower()))[:40]
    return f"{readable or 'name'}--{_digest(name)}"


def folder_names(names: Iterable[str | None]) -> dict[str | None, str]:
    """A readable folder for each of a set of names, with a digest only where two would collide.

    Folders collide if they differ only in case or in how their accents are encoded.
    """
    folders = {name: _readable(name) for name in names}
    uses = Counter(map(_folded, folders.values()))
    for name, folder in folders.items():
        if name is not None and uses[_folded(folder)] > 1 and safe_key(name) != name:
            folders[name] = f"{folder}--{_digest(name)}"
    return folders


def _readable(name: str | None) -> str:
    """The name as typed, less what a file system, a shell pattern or a loader would misread."""
    if name is None:
        return "_unnamed"
    text = "".join(
        letter if unicodedata.category(letter)[0] in "LMN" or letter in " _-.,'()&+" else "-"
        for letter in unicodedata.normalize("NFC", " ".join(name.split()))
    )
    text = text.encode()[:_MAX_FOLDER_BYTES].decode(errors="ignore").strip(" _-.")
    # With an extension, it could be taken for one of the export's own files, or for an archive.
    text = re.sub("-+", "-", re.sub(r"\.(?=[A-Za-z]\w*$)", "-", text)) or "name"
    if _RESERVED_ON_WINDOWS.fullmatch(text.partition(".")[0].strip().lower()):
        text = f"name-{text}"
    return _SPLIT_WORDS.sub(lambda word: word[0].title(), text)


def _folded(folder: str) -> str:
    return unicodedata.normalize("NFKD", folder.upper().casefold())


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:12]
