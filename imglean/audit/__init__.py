"""Audit a dataset for leaks, copies, label errors, outliers and broken files."""
