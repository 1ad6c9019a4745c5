"""Limits that settings need without importing any decoder."""

MAX_PIXELS = 80_000_000
PIXEL_CEILING = 1_000_000_000  # The most that the setting `crawl.max_pixels` may be.
