"""The layout of Wikimedia's media URLs: tell originals from thumbnails, and build thumbnails."""

import re
from urllib.parse import unquote

# Wikimedia renders only these widths, of those up to the one that we ask for.
THUMBNAIL_WIDTHS = (960, 500, 330, 250, 120)

_HASHED_FILE = r"([0-9a-f]/[0-9a-f]{2})/([^/]+)"
_ORIGINAL_PATH = re.compile(rf"(/wikipedia/[\w-]+)/{_HASHED_FILE}$")
_THUMBNAIL_PATH = re.compile(rf"/wikipedia/[\w-]+/thumb/{_HASHED_FILE}/")
_LONGEST_NAME = 160  # Bytes. The thumbnail of a longer name is called `thumbnail`.
# By the original's extension, what goes before the width and after the name.
_AFFIXES = {
    **dict.fromkeys(("jpg", "jpeg", "png", "gif"), ("", "")),
    **dict.fromkeys(("webp", "svg"), ("", ".png")),
    **dict.fromkeys(("tif", "tiff"), ("lossy-page1-", ".jpg")),
}


def is_original(path: str) -> bool:
    return _ORIGINAL_PATH.match(path) is not None


def is_thumbnail(path: str) -> bool:
    return _THUMBNAIL_PATH.match(path) is not None


def as_thumbnail(url: str, file_width: int | None) -> str:
    """An original's thumbnail of the largest standard width below `file_width`, in pixels.

    Any other URL is returned as it is, as is that of a file too narrow to have such a thumbnail.
    """
    address = url.partition("?")[0]
    found = _ORIGINAL_PATH.search(address)
    width = next((width for width in THUMBNAIL_WIDTHS if width < (file_width or 0)), None)
    if not (found and width):
        return url
    project, folders, name = found.groups()
    if (extension := name.rpartition(".")[2].lower()) not in _AFFIXES:
        return url
    before, after = _AFFIXES[extension]
    short = name if len(unquote(name).encode()) <= _LONGEST_NAME else f"thumbnail.{extension}"
    origin = address[: found.start()]
    return f"{origin}{project}/thumb/{folders}/{name}/{before}{width}px-{short}{after}"
