"""Where things are, and safe file names for any text."""

import hashlib
import re
import unicodedata
from os import PathLike

Location = str | PathLike[str]

_PLAIN = re.compile(r"[a-z0-9]+([ _-][a-z0-9]+)*")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def safe_key(name: str | None) -> str:
    """A plain lower-case name is its own key. Any other gets a digest, so no two collide.

    That holds on file systems that ignore case or normalise accents too.
    """
    if name is None:
        return "_unnamed"
    if _PLAIN.fullmatch(name) and len(name) <= 60 and not _RESERVED_ON_WINDOWS.fullmatch(name):
        return name
    readable = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower()))[:40]
    return f"{readable or 'name'}--{hashlib.sha256(name.encode()).hexdigest()[:12]}"
