"""Check that no file of the user's hides one of the packages that imglean is made of."""

from importlib.util import find_spec
from pathlib import Path

_SIBLINGS = ("cluster", "crawler", "processing")


def check_siblings() -> None:
    """Python looks beside a script first, so a `cluster.py` there would be imported for ours."""
    home = Path(__file__).resolve().parents[1]
    for name in _SIBLINGS:
        spec = find_spec(name)
        if spec and spec.origin and (found := Path(spec.origin).resolve()).parent != home / name:
            in_the_way = found.parent if found.name == "__init__.py" else found
            raise ImportError(
                f"{in_the_way} hides imglean's own package `{name}`. Rename it, or start your "
                "program from another folder."
            )
