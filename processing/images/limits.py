"""Limits that settings need without importing any decoder."""

MAX_PIXELS = 80_000_000  # The default of the setting `crawl.max_pixels`, which applies on entry.
PIXEL_CEILING = 1_000_000_000  # The most that the setting may be, and the most that is decoded.
