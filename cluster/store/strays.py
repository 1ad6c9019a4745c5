"""Files that operating systems and file managers leave in any folder."""

_NAMES = {
    *("desktop.ini", "thumbs.db", "ehthumbs.db", "icon\r"),
    *("__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"),
}


def is_stray(name: str) -> bool:
    """Tell whether a file or folder name is hidden, or belongs to a file manager."""
    return name.startswith(".") or name.lower() in _NAMES
