"""Outlines, classes and detections of shapes, in pictures that are not part of a run."""
