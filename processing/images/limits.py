"""Limits that settings need without importing any decoder."""

MAX_PIXELS = 80_000_000
