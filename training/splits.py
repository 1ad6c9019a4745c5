"""Which classes of each evaluation set may be trained or tuned on. The rest are only reported."""

import csv
from pathlib import Path

POOLS = ("chair", "cup", "elephant", "laptop", "revolver")
PRODUCTS = ("backpack", "keyboard", "mug")
STYLES = ("dog", "elephant")


def pools(data, *, seen):
    """Each file, its name, and whether it shows that."""
    with (data / "pools/truth.csv").open() as table:
        return [
            (data / "pools/images" / row["path"], row["name"], row["in_class"] == "1")
            for row in csv.DictReader(table)
            if (row["name"] in POOLS) == seen
        ]


def truth(data):
    """Whether the file at a row's source shows its name."""
    rights = {
        file.parts[-2:]: it for seen in (True, False) for file, _, it in pools(data, seen=seen)
    }
    return lambda row: rights[Path(row["source"]).parts[-2:]]


def products(data, *, seen):
    return [
        file
        for file in sorted((data / "products").glob("*/*"))
        if (file.parent.name in PRODUCTS) == seen
    ]


def styles(data, style, *, seen):
    return [
        file
        for file in sorted((data / "styles" / style).iterdir())
        if file.name.startswith(STYLES) == seen
    ]


def photos(data, *, seen):
    """Classes up to "ladle" are seen. Their order is the alphabet's."""
    return [
        file
        for file in sorted((data / "photos").glob("*.jpg"))
        if (file.name.lower() < "le") == seen
    ]


def outlines(data, *, seen):
    """Pairs of image and mask. Every other class is seen."""
    files = sorted((data / "outlines/images").iterdir())
    classes = sorted({file.name.partition("-")[0] for file in files})[::2]
    return [
        (file, data / "outlines/masks" / f"{file.stem}.png")
        for file in files
        if (file.name.partition("-")[0] in classes) == seen
    ]


def mpeg7(data, *, seen):
    """Every other class is seen."""
    classes = sorted((data / "silhouettes/mpeg7").iterdir())[not seen :: 2]
    return [file for folder in classes for file in sorted(folder.iterdir())]


def instances(data, name, *, seen):
    """For `covers` or `turntable`: each object's gallery and query files. Every other is seen."""
    return {
        f"{name} {file.stem}": tuple(
            sorted(path.iterdir()) if path.is_dir() else [path]
            for path in (file, data / name / "queries" / file.name)
        )
        for file in sorted((data / name / "gallery").iterdir())[not seen :: 2]
    }


def names(folder, *, seen):
    """The subfolders of a set such as `searches` or `depictions/photo`. Every other one is seen."""
    return sorted(path for path in folder.iterdir() if path.is_dir())[not seen :: 2]
