"""The steps after which `process` can stop. Each name stage declares the one it belongs to."""

STEPS = ("filter", "rank", "shapes")
