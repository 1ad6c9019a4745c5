"""Algorithms, from arrays and text to arrays and values."""
