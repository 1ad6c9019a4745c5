"""Which classes of each evaluation set may be trained or tuned on. The rest are only reported."""

POOLS = ("chair", "cup", "elephant", "laptop", "revolver")
PRODUCTS = ("backpack", "keyboard", "mug")
STYLES = ("dog", "elephant")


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
